"""Scan: makes the plan's cuts exact, numbers their lines, and checksums the inputs."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from shardmill.cores import usable_cores
from shardmill.formats.base import Piece, Source
from shardmill.kernels.records.crc import join_crc32c
from shardmill.plan.checksums import checksum_of_range, checksums_of_files
from shardmill.plan.chunks import Chunk
from shardmill.plan.make import unpacking_folder
from shardmill.scratch.files import Artifact
from shardmill.steps.job import Job
from shardmill.steps.resuming import checkpoints

CHECKSUMS = Artifact[list[int]]("checksums")  # of the plan's sources

_SMALL_FILE_BYTES = 1 << 20
_CHECKSUM_BYTES = 32 << 20


class Scanned(NamedTuple):
    chunk: int
    scans: dict[Piece, Any]
    checksums: np.ndarray  # in each row the source, a range of its bytes, and their checksum


def _begun(job: Job) -> dict[int, Future[Scanned]]:
    return {}


@contextmanager
def head_start(job: Job) -> Iterator[None]:
    """Scans on the other cores while this one gets the pipeline ready, whose Scan step then takes over."""
    spare = usable_cores() - 1
    pool = ThreadPoolExecutor(max(1, spare), "shardmill-scan")
    try:
        for number in range(len(job.plan.chunks) if spare and not job.reached else 0):
            job.once(_begun)[number] = pool.submit(_scanned, job, number)
        yield
    except BaseException as error:
        job.context.stop(error)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def scan(job: Job, number: int) -> Iterator[Scanned]:
    early = job.once(_begun).pop(number, None)
    yield _scanned(job, number) if early is None or early.cancel() else early.result()


def _scanned(job: Job, number: int) -> Scanned:
    plan = job.plan
    if plan.request.limit:
        return Scanned(number, {}, np.empty((0, 4), np.int64))
    unpacking_folder(job)
    reader, sources, pieces = plan.reader, plan.inputs.sources, plan.chunks[number].pieces
    scans = {piece: reader.scan(sources[piece.source], piece) for piece in pieces if piece.stop is not None}
    small, checksums = [], []
    for piece in pieces:
        source = sources[piece.source]
        if source.crc32c is not None:
            continue
        if piece.stop is None and source.size <= _SMALL_FILE_BYTES:
            small.append(piece.source)
            continue
        if piece in scans and (known := reader.checksum_in(scans[piece])):
            checksums.append((piece.source, *known))
            continue
        start, stop = job.once(_checksum_ranges)[piece]
        for first in range(start, stop, _CHECKSUM_BYTES):
            job.context.check()
            last = min(stop, first + _CHECKSUM_BYTES)
            checksums.append((piece.source, first, last, checksum_of_range(source.path, first, last)))
    if small:
        found = checksums_of_files([sources[index] for index in small]).tolist()
        checksums += [(index, 0, sources[index].size, crc) for index, crc in zip(small, found, strict=True)]
    return Scanned(number, scans, np.array(checksums, np.int64).reshape(-1, 4))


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
        size = job.plan.inputs.sources[index].size
        for place, piece in enumerate(pieces):
            ranges[piece] = size * place // len(pieces), size * (place + 1) // len(pieces)
    return ranges


def _joined(sources: Sequence[Source], ranges: np.ndarray) -> list[int]:
    """Each file's checksum, from those of its ranges. What none of them holds, such as a header, is read here."""
    checksums, sizes = np.array([(source.crc32c or 0, source.size) for source in sources], np.int64).reshape(-1, 2).T
    is_whole = (ranges[:, 1] == 0) & (ranges[:, 2] == sizes[ranges[:, 0]])
    checksums[ranges[is_whole, 0]] = ranges[is_whole, 3]
    for index, own in groupby(sorted(ranges[~is_whole].tolist()), itemgetter(0)):
        crc, done, size = 0, 0, sources[index].size
        for _, start, stop, part in [*(each for each in own if each[1] < each[2]), (index, size, size, 0)]:
            if start > done:
                crc = join_crc32c(crc, checksum_of_range(sources[index].path, done, start), start - done)
            crc, done = join_crc32c(crc, part, stop - start), stop
        checksums[index] = crc
    return checksums.tolist()


def exact_chunks(job: Job, results: Iterable[Scanned]) -> list[Chunk]:
    plan, reader = job.plan, job.plan.reader
    scans: dict[Piece, Any] = {}
    ranges = [np.empty((0, 4), np.int64)]
    for result in results:
        scans |= result.scans
        ranges.append(result.checksums)
    CHECKSUMS.save(job.scratch, checksums := _joined(plan.inputs.sources, np.concatenate(ranges)))

    exact: dict[Piece, Piece] = {}
    for index, pieces in _pieces_by_source(job).items() if scans else ():
        if pieces[0].stop is not None:
            aligned = reader.align_cuts(plan.inputs.sources[index], pieces, [scans[piece] for piece in pieces])
            exact.update(zip(pieces, aligned, strict=True))
    chunks = []
    for chunk in plan.chunks:
        is_cut = exact and any(piece in exact for piece in chunk.pieces)
        # Whole files are as the plan has them, so a chunk of many small ones stays a small element.
        chunks.append(chunk._replace(pieces=[exact.get(piece, piece) for piece in chunk.pieces] if is_cut else []))
    checkpoints.reach(job, checkpoints.SCAN, chunks=chunks, checksums=checksums)
    return chunks
