"""What every input format provides."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from shardmill.names import Names
from shardmill.rows import Rows
from shardmill.spec.feature import Feature
from shardmill.spec.input import Input
from shardmill.spec.model import Spec
from shardmill.storage import FileInfo

# Columns from `key=value` folders. Each value is text, or an Arrow scalar where a table's log gives its type.
Partitions = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Layout:
    """What a look at the start of a file tells."""

    columns: tuple[str, ...] | None  # None where only the rows tell, or where the file is empty
    unnamed: tuple[str, ...] = ()
    shapes: Mapping[str, tuple[int, ...] | None] = field(default_factory=dict)  # list columns; None: any length
    assumed: Mapping[str, Any] = field(default_factory=dict)  # `input` keys that were detected
    notices: tuple[str, ...] = ()
    may_have_comma_numbers: bool = False  # such as 3,5 or 1,350.151
    first_keys: tuple[str, ...] = ()  # where only the rows tell the columns: those of any rows that the look took in


class Found(NamedTuple):
    """A file that an INPUT stands for, before the format is known."""

    file: FileInfo
    is_named: bool = False  # by its exact path
    split: str | None = None  # as the spec gives it
    archive: str = ""  # the outermost one that was opened to find it
    # Where a dataset or a table lists the file, what that says of it:
    format: str | None = None
    listed_split: str | None = None
    partitions: Partitions = ()
    layout: Layout | None = None


class Source(NamedTuple):
    """One input file."""

    path: str
    size: int
    stamp: int
    crc32c: int | None
    name: str  # its path below the INPUT
    split: str = "train"
    partitions: Partitions = ()
    is_unlabelled: bool = False  # an image right inside its split's folder
    layout: Any = None
    alias: str | None = None  # what messages call a table that was staged from memory

    def with_layout(self, layout: Layout) -> "Source":
        return Source._make((*self[:-2], layout, self.alias))  # `_replace` is slow for 100,000 files

    @property
    def shown(self) -> str:
        return self.alias or self.path


class Piece(NamedTuple):
    """A part of a file that can be read alone: bytes, or row groups."""

    source: int
    start: int = 0
    stop: int | None = None  # None: the whole file
    line: int = 1
    order: tuple[int, ...] = ()  # each column's place in its first rows, where a header above them has changed that
    beside: tuple[tuple[int, int], ...] = ()  # the start and the stop in each other file that its rows lie in
    rows: int = -1  # how many it seems to hold, where that shows before it is read


class Context(NamedTuple):
    """What planning lends to a format."""

    spec: Spec
    input_keys: frozenset[str]  # of the spec's `input`, given in so many words
    named_columns: frozenset[str]
    output: str
    scratch: str
    classes: Mapping[int, str]  # an earlier dataset's names, by id
    tokens_of: Callable[[str], set[str]]  # of a column, in an earlier dataset's vocabularies
    is_whole: bool  # the run's sources are all that the dataset has
    notices: list[str]

    def used(self, columns: Names, by_steps: bool = True) -> set[str]:
        """Those of the columns that the features take, or else the spec's steps."""

        def matched(patterns: Iterable[str]) -> set[str]:
            return {name for pattern in patterns for name in columns.expand(pattern)}

        spec = self.spec
        wanted = {each for name, feature in spec.features.items() for each in feature.columns or (name,)}
        of_features = set(columns.exact) if spec.keeps_other_columns else matched(wanted)
        return (of_features - matched(spec.drop)) | matched(self.named_columns - wanted if by_steps else ())


class Listing(NamedTuple):
    """What listing lends to a format whose files are named by a description."""

    options: Input
    expand: Callable[[str], tuple[str, list[Found]]]  # a folder, and all that is below it
    notices: list[str]


class Format:
    suffixes: ClassVar[tuple[str, ...]] = ()  # none: files of any name
    magic: ClassVar[bytes | None] = None  # a regular expression on the first bytes of a file with no known suffix
    reads_archives: ClassVar[bool] = False  # its tars are its files, and are not opened as folders
    is_often_notes: ClassVar[tuple[str, ...]] = ()  # suffixes that count only where no other format's files are
    outranks_notes: ClassVar[bool] = False  # those suffixes still count before other formats' notes
    types: ClassVar[dict[str, str]] = {}  # feature types that need no inference, by column
    cost_per_file: ClassVar[int] = 32 << 10  # of opening one, as bytes of input
    names_are_labels: ClassVar[bool] = False  # a file's name and its folder's never name a split
    file_names_splits: ClassVar[bool] = True  # a word in a file's own name may name its split
    is_detected: ClassVar[bool] = True  # else its suffixes count only once the format is given
    names_images: ClassVar[bool] = False  # its files describe image files, whose sizes its pieces count
    checked_columns: ClassVar[frozenset[str]] = frozenset()  # that features are held against, though none takes them
    lists_columns: ClassVar[bool] = True  # a `Layout` has them
    has_types: ClassVar[bool] = False  # else every value reaches the features as text
    spells_as_json: ClassVar[bool] = False  # that text is JSON's, for a value that was no string
    is_one_row: ClassVar[bool] = False  # each file is

    def __init__(self, options: Input, wanted: frozenset[str] = frozenset()) -> None:
        self.options = options
        self.wanted = wanted  # columns that the spec names
        self.whole: frozenset[str] = frozenset()  # those among them to give as JSON, where they are nested
        self.keeps_records = False  # a run sets it, for a copy that needs no values
        self.map_ahead: Callable[..., Iterator[Any]] = map  # a run gives one that works ahead on its idle threads

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has none of this one's caches."""
        return type(self), (self.options, self.wanted), {"whole": self.whole}

    @staticmethod
    def listed_files(base: str, found: list[Found], listing: Listing) -> tuple[str, list[Found]]:
        """An INPUT's folder and files or, if it is or holds a description in this format, those that it lists."""
        return base, found

    @staticmethod
    def name_for_split(name: str) -> str:
        """A file's path below the INPUT, without the words that only look like those of a split's name."""
        return name

    @staticmethod
    def saved_files(pattern: str, found: list[Found], walked: Mapping[str, FileInfo]) -> list[Found]:
        """An INPUT's files, less those that only describe a dataset which was saved in this format."""
        return found

    @staticmethod
    def current_files(
        found: list[Found], patterns: Sequence[str], bases: Sequence[str], seen: Collection[str], notices: list[str]
    ) -> list[Found]:
        """All the files, less those that a table's log has dropped. `seen` are the folders that listing met."""
        return found

    @staticmethod
    def claims(found: Sequence[Found], is_as_earlier: bool) -> bool:
        """Whether files that have no format's suffix are its own. `is_as_earlier` if the dataset has this format."""
        return False

    @staticmethod
    def own_files(found: list[Found]) -> list[Found]:
        """Those that it reads, where their suffixes don't tell."""
        return found

    def arrange(self, sources: list[Source], context: Context) -> list[Source]:
        """All that were listed, new or not, with what their places tell: splits, or labels."""
        return sources

    def check_not_rewritten(self, sources: Sequence[Source], converted: Collection[str]) -> None:
        """Raise if these files hold rows again that came from files at the `converted` paths."""

    def dataset_of(self, source: Source) -> str | None:
        """The folder of the dataset that lists the file as its shard."""

    def prepare(self, sources: list[Source], context: Context) -> tuple[list[Source], dict[int, str]]:
        """Described sources, made ready for the workers, and the names of the classes that they number."""
        return sources, {}

    def describe(self, source: Source) -> Layout:
        raise NotImplementedError

    def describe_shard(self, source: Source) -> Layout:
        """Of a file that is one of several in its split."""
        return self.describe(source)

    def features_of(self, sources: Sequence[Source]) -> dict[str, Feature]:
        """By column, the features that the files themselves settle, for those to which the spec gives no type."""
        return {column: Feature(type=name) for column, name in self.types.items()}

    def may_name_files(self, column: str, sources: Sequence[Source]) -> bool:
        """False if the column's cells are bytes, which an image or a sound is then taken from."""
        return True

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        """Pieces of about `chunk_bytes`, each with its size."""
        return [(Piece(index), self.work_of(source))]

    def work_of(self, source: Source) -> int:
        """In bytes of input."""
        return source.size

    def first_pieces(self, source: Source) -> list[Piece]:
        """Pieces that need no scan, from which the file's first batch is cheap to read."""
        return [piece for piece, _ in self.cut(0, source, 2**62)]

    def keep_downloads(self, folder: str, total_bytes: int) -> None:
        """All passes run in this process, so what is read of remote files may wait for them in this local folder."""

    def is_slow_to_read(self, source: Source) -> bool:
        """Whether a second pass would get its rows sooner from scratch."""
        return False

    def scan(self, source: Source, piece: Piece) -> Any:
        """What `align_cuts` needs to know of a piece."""

    def checksum_in(self, scanned: Any) -> tuple[int, int, int] | None:
        """If the scan has read the bytes anyway: their start, their stop and their CRC-32C."""

    def align_cuts(self, source: Source, pieces: Sequence[Piece], scans: Sequence[Any]) -> list[Piece]:
        """A file's pieces, each moved to start at a row and given its line."""
        return list(pieces)

    def read(self, source: Source, piece: Piece) -> Iterator[Rows]:
        raise NotImplementedError

    def read_together(self, sources: Sequence[Source]) -> Rows | None:
        """Small files with one layout, as one batch. None if they must be read in turn."""

    def read_whole_files(self, sources: Sequence[Source]) -> Rows:
        """For formats where a file is one row."""
        raise NotImplementedError


def even_cuts(start: int, stop: int, size: int) -> list[int]:
    count = max(1, -(-(stop - start) // size))
    return [start + (stop - start) * index // count for index in range(count + 1)]
