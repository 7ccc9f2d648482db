"""A resolved spec as commented YAML."""

from collections.abc import Iterable, Mapping

from shardmill.spec.model import Spec, to_data
from shardmill.spec.syntax import as_key, inline, printable


def render(spec: Spec, notices: Iterable[str], remarks: Mapping[str, list[str]] | None = None) -> str:
    """`remarks` are comments to put above features, by name."""
    data = to_data(spec)
    for name, feature in data["features"].items():
        if "of" in feature:
            feature.pop("from", None)  # it is the image's
        for same_as_name in ("from", "vocabulary"):
            if feature.get(same_as_name) == name:
                del feature[same_as_name]
    lines = [f"# {printable(notice)}" for notice in notices]
    for section, value in data.items():
        if not isinstance(value, dict):
            lines.append(f"{section}: {inline(value)}")
            continue
        lines.append(f"{section}:")
        for name, item in value.items():
            if section == "features" and remarks:
                lines += [f"  # {printable(remark)}" for remark in remarks.get(name, [])]
            key = as_key(name)
            lines.append(f"  {key}{chr(10) + '  ' if key.startswith('? ') else ''}: {inline(item)}")
    return "\n".join(lines) + "\n"
