"""What gets a profile, and a card in the report: each feature, or each column of a narrow stack."""

from dataclasses import dataclass
from typing import Any

from shardmill.manifest import Manifest

# The columns of a narrow stack have their own scales and meanings. A wide one is pixels or an embedding.
WIDEST_STACK_SHOWN_BY_COLUMN = 64


@dataclass(frozen=True, eq=False)
class Subject:
    anchor: str  # its id on the page, which holds none of the user's text
    title: str
    name: str  # the feature's
    stored: dict[str, Any]  # the feature's entry in the manifest
    spec: dict[str, Any]
    position: int | None = None  # in the stack, if this is one column of it
    is_own_path: bool = False  # an image's path names its split's folder, so it always differs between splits

    @property
    def is_file(self) -> bool:
        return self.stored["type"] in ("file", "image")

    @property
    def is_ordered(self) -> bool:
        """Whether its values lie on a scale, rather than being names."""
        return self.stored["type"] in ("int", "float", "timestamp")

    @property
    def length_unit(self) -> str | None:
        """What its length is counted in, where that varies."""
        if None in self.stored["shape"]:
            return "tokens" if self.stored["type"] == "text" else "values"
        return "bytes" if self.stored["dtype"] == "bytes" else None


def subjects_of(manifest: Manifest) -> list[Subject]:
    subjects: list[Subject] = []
    for name, stored in manifest["features"].items():
        spec: Any = manifest["spec"]["features"].get(name, {})  # the lengths of inner lists, for one, have none
        columns = spec.get("from")
        of_a_row = stored["shape"][1:] if stored.get("row_axis") else stored["shape"]
        is_stack = isinstance(columns, list) and of_a_row == [len(columns)]
        if is_stack and len(columns) <= WIDEST_STACK_SHOWN_BY_COLUMN:
            for position, column in enumerate(columns):
                subjects.append(Subject(f"f{len(subjects)}", f"{name}[{column}]", name, stored, spec, position))
        else:
            is_own_path = manifest.get("input_format") == "images" and columns == "filename"
            subjects.append(Subject(f"f{len(subjects)}", name, name, stored, spec, is_own_path=is_own_path))
    return subjects
