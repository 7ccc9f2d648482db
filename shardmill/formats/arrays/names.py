"""What the name of an array, or of a .npy file, says: its column, its split and its shard."""

import re
from typing import NamedTuple

from shardmill import splits, storage

DEFAULT_COLUMN = "features"  # as for an array in memory

_WORDS = "|".join(sorted(splits.WORDS, key=len, reverse=True))
# x_train, trainX, Xtrain, train_set_x and train/images, but not latest or interval.
_SPLIT = re.compile(
    rf"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z])|(?<=^[xyXY]))(?i:({_WORDS})(?:[-_ ]?(?:set|split))?)"
    r"(?:(?![^\W\d_])|(?<=[a-z])(?=[A-Z])|(?=[xyXY]$))"
)
_SHARD = re.compile(r"^\d[-\d_]*|(?:[-_. ]*(?:\d+-of-)?\d+)+(?=[-_. ]*$)")
_MARKS = "-_. "
# The usual words for the part that a folder's files play in an example.
ROLE = re.compile(
    r"(?<![^\W\d_])(?i:(?:image|img|input|feature|mask|label|target|annotation|seg|segmentation|gt|ground_?truth)s?)"
    r"(?![a-z])"
)
_ROLE_IN_NAME = re.compile(rf"[-_. ]?{ROLE.pattern}")


class Named(NamedTuple):
    column: str
    split: str = ""
    shard: str = ""

    @property
    def is_numbered(self) -> bool:
        """Whether a number is all that the name has."""
        return self.column == DEFAULT_COLUMN and bool(self.shard)


def plain(name: str) -> str:
    """HDF5's groups give dotted names, as nested columns have."""
    return name.replace("/", ".")


def of_array(name: str) -> Named:
    name = plain(name)
    if not (found := _SPLIT.search(name)):
        return Named(name)
    before, after = name[: found.start()], name[found.end() :]
    return Named((before.rstrip(_MARKS) + after).strip(_MARKS) or DEFAULT_COLUMN, found[1].lower())


def of_folder(name: str) -> Named:
    """Its column is "" if it only names a split, a shard or a partition."""
    named = of_file(f"{storage.folder_name(name)}.npy")
    if "=" in name or (named.column == DEFAULT_COLUMN and DEFAULT_COLUMN not in name):
        return Named("", shard=name)
    return named


def of_item(path: str) -> str:
    """What a file's name shares with its partners', as img_7.npy does with 7_mask.npy."""
    return _ROLE_IN_NAME.sub("", path.rpartition("/")[2].rpartition(".")[0]).strip(_MARKS)


def of_file(path: str) -> Named:
    """Numbers at either end of the name count shards, or days."""
    column, split, _ = of_array(path.rpartition("/")[2].rpartition(".")[0])
    return Named(_SHARD.sub("", column).strip(_MARKS) or DEFAULT_COLUMN, split, "".join(_SHARD.findall(column)))
