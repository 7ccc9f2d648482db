"""Finds the images that annotations name, anywhere below a folder."""

import posixpath
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

from shardmill import splits
from shardmill.errors import counted, listed, quoted
from shardmill.formats.annotations import Located
from shardmill.formats.base import Source
from shardmill.formats.images import Images
from shardmill.plan.finding import Finder


class ImageFiles:
    """Of the files whose paths end as a name does, the one that lies nearest to the annotation is its image."""

    def __init__(self, root: str, output: str, opens_archives: bool, is_given: bool) -> None:
        """Where the root `is_given`, a name that leads straight from it to a file is that file's."""
        self.root, self._start, self._is_given = root, root.rstrip("/") + "/", is_given
        self.has_closed_archives = False

        def is_opened(archive: str) -> bool:
            self.has_closed_archives |= not (opens_archives or archive == root)
            return opens_archives or archive == root

        self._sizes = {each.file.path: each.file.size for each in Finder(output, is_opened).expand(root).found}
        self._by_ending, self._chosen = cache(self._paths_by_ending), cache(self._choose)

    def images(self) -> Iterable[str]:
        return (path for path in self._sizes if path.lower().endswith(Images.suffixes))

    def find(self, source: Source, name: str) -> tuple[Located, bool] | None:
        """With whether folders of the name were left off, as those of the machine that it was written on must be."""
        if self._is_given and (path := self._start + name) in self._sizes:
            return Located(path, self._sizes[path]), False
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        for depth in range(len(parts), 0, -1):
            if paths := self._by_ending(depth).get(ending := "/".join(parts[-depth:])):
                if len(paths) > 1:
                    paths = self._among(paths, ending, depth, source)
                if len(paths) > 1:
                    found = listed((path.removeprefix(self._start) for path in paths[:2]), 2)
                    problem = f"{quoted(name, 200)} names {counted(len(paths), 'file')}, such as {found}"
                    return Located("", 0, f"{problem}, below {self.root}"), False
                return Located(paths[0], self._sizes[paths[0]]), depth < len(parts)
        return None

    def _paths_by_ending(self, depth: int) -> dict[str, list[str]]:
        """Sorted. An image is also found without its suffix."""
        found: dict[str, list[str]] = {}
        for path in sorted(self._sizes):
            ending = "/".join(path.rsplit("/", depth)[1:])
            found.setdefault(ending, []).append(path)
            if path.lower().endswith(Images.suffixes):
                found.setdefault(ending.rpartition(".")[0], []).append(path)
        return found

    def _among(self, paths: list[str], ending: str, depth: int, source: Source) -> list[str]:
        folder = own = posixpath.dirname(source.path)
        while (start := bisect_left(paths, folder + "/")) == (
            stop := bisect_left(paths, folder + "0")
        ):  # "0" follows "/"
            if not folder:
                start, stop = 0, len(paths)
                break
            folder = folder.rpartition("/")[0]
        if stop - start == 1:
            return paths[start:stop]
        alike = self._by_ending(depth + 1).get(f"{posixpath.basename(own)}/{ending}", ())
        if len(alike) == 1 and alike[0].startswith(folder + "/"):  # as Annotations/day1/1.xml has Images/day1/1.jpg
            return list(alike)
        return self._chosen(ending, depth, start, stop, source.split)

    def _choose(self, ending: str, depth: int, start: int, stop: int, split: str) -> list[str]:
        """A folder that names the split settles it, or VOC's own folder, or else lying right at the root."""
        paths = self._by_ending(depth)[ending][start:stop]
        for is_likely in (
            lambda below: split[:3] in {word[:3] for word in splits.named_by_file(posixpath.dirname(below))},
            lambda below: "JPEGImages/" in below,
            lambda below: below.count("/") < depth,
        ):
            paths = [path for path in paths if is_likely(path.removeprefix(self._start))] or paths
        return paths
