"""Cutting a file of units that are each found from the one before: Avro's blocks, TFRecord's frames, a tar's members.

Each worker looks for the first unit in its range of bytes, and walks from there to the end of the range. A find
counts only if the walk before it ends there, so a unit that holds the likeness of another can't mislead.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from shardmill.formats.base import Format, Piece, Source, even_cuts


class Walk(NamedTuple):
    start: int  # of its first unit; -1 if none was found
    stop: int  # of its last; the file's size if a damaged one ended the walk, so that reading meets the damage
    rows: int
    seen: Any = None  # what the format wants to check across the pieces


NOTHING_FOUND = Walk(-1, -1, 0)


class WalkedFormat(Format):
    def can_cut(self, source: Source) -> bool:
        return True

    def walk(self, source: Source, start: int, stop: int, must_search: bool) -> Walk:
        """Over the units that start before `stop`. Without `must_search`, one starts at `start`."""
        raise NotImplementedError

    def check_walks(self, source: Source, walks: Sequence[Walk]) -> None:
        pass

    def cut(self, index: int, source: Source, chunk_bytes: int) -> list[tuple[Piece, int]]:
        if source.size <= chunk_bytes or not self.can_cut(source):
            return super().cut(index, source, chunk_bytes)
        cuts = even_cuts(0, source.size, chunk_bytes)
        return [(Piece(index, start, stop), stop - start) for start, stop in zip(cuts, cuts[1:], strict=False)]

    def scan(self, source: Source, piece: Piece) -> Walk | None:
        return None if piece.stop is None else self.walk(source, piece.start, piece.stop, piece.start > 0)

    def align_cuts(self, source: Source, pieces: Sequence[Piece], scans: Sequence[Any]) -> list[Piece]:
        if pieces[0].stop is None:
            return list(pieces)
        aligned, walks, at, line = [], [], 0, 1
        for piece, walk in zip(pieces, scans, strict=True):
            if at >= (stop := piece.stop or 0):
                walk = Walk(at, at, 0)
            elif walk.start != at:
                walk = self.walk(source, at, stop, False)
            aligned.append(Piece(piece.source, at, walk.stop, line, rows=walk.rows))
            walks.append(walk)
            at, line = walk.stop, line + walk.rows
        self.check_walks(source, walks)
        return aligned
