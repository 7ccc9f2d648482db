"""Changes a published dataset so that no kill, retry or second publisher leaves a wrong one.

The journal lists every move and deletion before any is made, and each can be repeated, so whoever finds a
journal can complete it. On Cloud Storage nothing can be locked: there each change also names the generation
that it replaces, and a slow publisher's late repeat changes nothing.

A disk may store changes in any order, so each stage is synced before the next begins: the staged files, the journal,
the old manifest's removal, the moves, and the new manifest.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from shardmill import manifest as manifests
from shardmill import storage
from shardmill.errors import DataError, ShardmillError
from shardmill.manifest import JOURNAL, MANIFEST
from shardmill.publishing import destination
from shardmill.publishing.destination import Earlier, digest_of
from shardmill.publishing.folders import Folders

T = TypeVar("T")

_REMOTE_THREADS = 16
_INTENT = "publishing"


class Intent(NamedTuple):
    """What a run set out to publish. It stays in the work folder after the journal has gone."""

    request: str
    digest: str


class _Move(NamedTuple):
    source: str
    path: str
    size: int
    stamp: int  # of the file that it replaces, or 0


class _Deletion(NamedTuple):
    path: str
    stamp: int


class _Journal(NamedTuple):
    """Paths start at the dataset's folder."""

    request: str
    is_append: bool
    earlier_digest: str | None
    digest: str
    manifest: _Move
    moves: list[_Move]
    deletions: list[_Deletion]


def publish(
    folders: Folders,
    earlier: Earlier,
    manifest: manifests.Manifest,
    staged: Mapping[str, str],
    is_append: bool = False,
    request: str = "",
) -> None:
    """Move `staged` files (full paths, by their names in the dataset) and `manifest` into place."""
    output, store, text = folders.output, storage.store(folders.output), manifests.dump(manifest)
    digest = digest_of(text)
    with store.lock(output):
        complete(output)
        manifest_stamp, current = _stamps(output, [MANIFEST])[0], current_digest(output)
        if current == digest and intent_of(folders.work):
            return  # a retry
        if current != earlier.digest:
            raise _overtaken(output)
        owned = destination.owned_files(output, earlier)
        destination.check_free(output, staged, owned)
        storage.write(folders.staged(MANIFEST), text)
        sources = storage.stat_many([folders.staged(MANIFEST), *staged.values()])
        stamps = [manifest_stamp, *_stamps(output, list(staged))]
        moves = [
            _Move(source.path.removeprefix(output).lstrip("/"), path, source.size, stamp)
            for source, path, stamp in zip(sources, [MANIFEST, *staged], stamps, strict=True)
            if source
        ]
        if len(moves) < len(sources):
            raise ShardmillError(f"Files that this run staged in {folders.work} are gone. Run the command again.")
        obsolete = sorted(owned - set(manifests.listed_files(manifest)))
        deletions = list(map(_Deletion, obsolete, _stamps(output, obsolete)))
        journal = _Journal(request, is_append, earlier.digest, digest, moves[0], moves[1:], deletions)
        storage.write(storage.join(folders.work, _INTENT), json.dumps(Intent(request, digest)).encode())
        files = [storage.join(output, move.source) for move in moves]
        store.sync([*files, *map(os.path.dirname, files), folders.work, output, os.path.dirname(output)])
        store.create(storage.join(output, JOURNAL), json.dumps(journal._asdict()).encode())
        complete(output)  # this journal, or that of a publisher who came first
        if current_digest(output) != digest:
            raise _overtaken(output)


def resume(folders: Folders) -> bool:
    """For a retry: complete what an earlier attempt of this run began. True if the run's dataset then stands."""
    if (intent := intent_of(folders.work)) is None:
        return False
    with storage.store(folders.output).lock(folders.output):
        complete(folders.output)
        return current_digest(folders.output) == intent.digest


def intent_of(work: str) -> Intent | None:
    """None unless the run of this work folder has begun to publish."""
    try:
        return Intent(*json.loads(storage.read(storage.join(work, _INTENT))))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def current_digest(output: str) -> str | None:
    data = destination.read_manifest(output)
    return None if data is None else digest_of(data)


def is_pending(output: str) -> bool:
    return storage.stat(storage.join(output, JOURNAL)) is not None


def complete(output: str) -> str | None:
    """Carry out the folder's journal, if it has one, and return its request. The caller holds the lock."""
    store, path = storage.store(output), storage.join(output, JOURNAL)
    try:
        found = store.stat(path)
        if found is None:
            return None
        journal = _parse(store.read(path), output)
    except FileNotFoundError:
        return None
    if store.stat(path) != found:  # what was read is another journal than the one that was found
        return complete(output)
    is_done = _carry_out(output, journal, found)
    store.delete(path, found.stamp)
    return journal.request if is_done else None


def _carry_out(output: str, journal: _Journal, found: storage.FileInfo) -> bool:
    store, manifest = storage.store(output), storage.join(output, MANIFEST)
    staged_manifest = storage.join(output, journal.manifest.source)
    meanwhile = journal.earlier_digest if journal.is_append else None  # the manifest while files are moved

    def is_due() -> bool:
        # In this order: once the journal has gone, a missing manifest is a later publisher's doing.
        return current_digest(output) == meanwhile and store.stat(found.path) == found

    replaces = not journal.is_append and journal.earlier_digest is not None
    if replaces and current_digest(output) == journal.earlier_digest and store.stat(staged_manifest):
        store.delete(manifest, journal.manifest.stamp)
    if is_due():
        if replaces:
            store.sync([output])
        moved = _move(output, journal.moves)
        if not journal.is_append:
            _delete(output, journal.deletions)
        if all(moved):
            store.sync([output, *(os.path.dirname(storage.join(output, move.path)) for move in journal.moves)])
            store.move(staged_manifest, manifest, journal.manifest.stamp if journal.is_append else 0)
        if current_digest(output) == meanwhile:
            # Staged files were lost. With no manifest to list what was moved, no later run could remove it.
            orphans = _orphans(output, journal, moved)
            if is_due():
                _delete(output, orphans)
    if is_done := current_digest(output) == journal.digest:
        store.sync([output])
        _delete(output, journal.deletions)  # on append, only now that no manifest lists them
    return is_done


def _move(output: str, moves: list[_Move]) -> list[bool]:
    """Whether each file is in its place, by this attempt or an earlier one."""
    store = storage.store(output)
    if not storage.is_remote(output):  # a disk takes no stamps, and a user may have been here since a kill
        due = [move for move in moves if not move.stamp and store.stat(storage.join(output, move.source))]
        destination.check_free(output, [move.path for move in due], set())

    def move_one(move: _Move) -> bool:
        source, target = storage.join(output, move.source), storage.join(output, move.path)
        store.move(source, target, move.stamp)
        file, left = store.stat(target), store.stat(source)
        if file is None or file.size != move.size:
            return False
        return file.crc32c == left.crc32c if left else not _is_untouched(file, move)

    return _for_each(output, move_one, moves)


def _is_untouched(file: storage.FileInfo, move: _Move) -> bool:
    """The file to be replaced is still there. Only a generation can tell: two files may have the same time."""
    return storage.is_remote(file.path) and file.stamp == move.stamp


def _orphans(output: str, journal: _Journal, moved: list[bool]) -> list[_Deletion]:
    """New files that were moved in and, unless the earlier manifest still stands, those they were to replace."""
    paths = [
        move.path
        for move, is_moved in zip(journal.moves, moved, strict=True)
        if (not journal.is_append if move.stamp else is_moved)
    ]
    return list(map(_Deletion, paths, _stamps(output, paths)))


def _delete(output: str, deletions: list[_Deletion]) -> None:
    store = storage.store(output)
    _for_each(output, lambda each: store.delete(storage.join(output, each.path), each.stamp), deletions)
    for folder in {os.path.dirname(each.path) for each in deletions} - {""}:
        store.prune(storage.join(output, folder))


def _for_each(output: str, change: Callable[..., T], items: Iterable[object]) -> list[T]:
    if not storage.is_remote(output):
        return list(map(change, items))
    with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
        return list(pool.map(change, items))


def _parse(data: bytes, output: str) -> _Journal:
    try:
        raw = _Journal(**json.loads(data))
        journal = raw._replace(
            manifest=_Move(*raw.manifest),
            moves=[_Move(*move) for move in raw.moves],
            deletions=[_Deletion(*deletion) for deletion in raw.deletions],
        )
        targets = [move.path for move in journal.moves] + [deletion.path for deletion in journal.deletions]
        sources = [move.source for move in (*journal.moves, journal.manifest)]
        if all(destination.may_touch(output, path) for path in targets) and all(
            destination.is_staged(output, path) for path in sources
        ):
            return journal
    except (ValueError, TypeError, AttributeError):
        pass
    raise DataError(f"{storage.join(output, JOURNAL)} is damaged. Choose another output, or empty this one.")


def _stamps(output: str, paths: list[str]) -> list[int]:
    found = storage.stat_many([storage.join(output, path) for path in paths])
    return [0 if file is None else file.stamp or 1 for file in found]


def _overtaken(output: str) -> ShardmillError:
    return ShardmillError(f"Another run changed {output} while this one worked, so this one published nothing.")
