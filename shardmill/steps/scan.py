"""Scan: makes the plan's cuts exact, numbers their lines, and checksums the inputs."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from shardmill.formats.base import Piece
from shardmill.kernels.crc import join_crc32c
from shardmill.plan.checksums import checksum_of_range, checksums_of_files
from shardmill.plan.make import unpacking_folder
from shardmill.plan.model import Chunk
from shardmill.scratch.files import Slot
from shardmill.steps.job import Job

CHECKSUMS = Slot[list[int]]("checksums")  # of the plan's sources

_SMALL_FILE_BYTES = 1 << 20
_CHECKSUM_BYTES = 32 << 20


class Scanned(NamedTuple):
    chunk: int
    scans: dict[Piece, Any]
    checksums: np.ndarray  # in each row the source, a range of its bytes, and their checksum


def scan(job: Job, number: int) -> Iterator[Scanned]:
    plan = job.plan
    unpacking_folder(job)
    reader, sources, pieces = plan.reader, plan.sources, plan.chunks[number].pieces
    scans = {piece: reader.scan(sources[piece.source], piece) for piece in pieces if piece.stop is not None}
    small, checksums = [], []
    for piece in pieces:
        source = sources[piece.source]
        if source.crc32c is not None:
            continue
        if piece.stop is None and source.size <= _SMALL_FILE_BYTES:
            small.append(piece.source)
            continue
        start, stop = job.once(_checksum_ranges)[piece]
        for first in range(start, stop, _CHECKSUM_BYTES):
            job.watch.check()
            last = min(stop, first + _CHECKSUM_BYTES)
            checksums.append((piece.source, first, last, checksum_of_range(source.path, first, last)))
    if small:
        found = checksums_of_files([sources[index] for index in small])
        checksums += [(index, 0, sources[index].size, crc) for index, crc in zip(small, found, strict=True)]
    yield Scanned(number, scans, np.array(checksums, np.int64).reshape(-1, 4))


def _pieces_by_source(job: Job) -> dict[int, list[Piece]]:
    by_source: dict[int, list[Piece]] = {}
    for chunk in job.plan.chunks:
        for piece in chunk.pieces:
            by_source.setdefault(piece.source, []).append(piece)
    return by_source


def _checksum_ranges(job: Job) -> dict[Piece, tuple[int, int]]:
    """The bytes that each piece checksums: an even part of its file, which is near the bytes that it scans."""
    ranges = {}
    for index, pieces in _pieces_by_source(job).items():
        size = job.plan.sources[index].size
        for place, piece in enumerate(pieces):
            ranges[piece] = size * place // len(pieces), size * (place + 1) // len(pieces)
    return ranges


def exact_chunks(job: Job, results: Iterable[Scanned]) -> Iterator[Chunk]:
    plan, reader = job.plan, job.plan.reader
    scans: dict[Piece, Any] = {}
    later_ranges = []
    checksums = np.array([source.crc32c or 0 for source in plan.sources])
    for result in results:
        scans |= result.scans
        is_first = result.checksums[:, 1] == 0
        checksums[result.checksums[is_first, 0]] = result.checksums[is_first, 3]
        later_ranges += result.checksums[~is_first].tolist()
    for index, start, stop, crc in sorted(later_ranges):
        checksums[index] = join_crc32c(checksums[index], crc, stop - start)
    CHECKSUMS.save(job.scratch, checksums.tolist())

    exact: dict[Piece, Piece] = {}
    for index, pieces in _pieces_by_source(job).items() if scans else ():
        if pieces[0].stop is not None:
            aligned = reader.align_cuts(plan.sources[index], pieces, [scans[piece] for piece in pieces])
            exact.update(zip(pieces, aligned, strict=True))
    for chunk in plan.chunks:
        is_cut = exact and any(piece in exact for piece in chunk.pieces)
        # Whole files are as the plan has them, so a chunk of many small ones stays a small element.
        yield chunk._replace(pieces=[exact.get(piece, piece) for piece in chunk.pieces] if is_cut else [])
