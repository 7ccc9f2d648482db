"""Bytes as a file for libsndfile. To read a Python file, it would take the GIL for every few kB."""

import io
import os
import threading
import weakref

_local = threading.local()


class _MemoryFile:
    def __init__(self) -> None:
        self.process, self.descriptor = os.getpid(), os.memfd_create("sound")
        weakref.finalize(self, os.close, self.descriptor)


def as_file(content: bytes) -> int | io.BytesIO:
    """A descriptor, for libsndfile to close. The thread's next call writes over it, since new pages are slow to get."""
    if not hasattr(os, "memfd_create"):  # macOS
        return io.BytesIO(content)
    if (own := getattr(_local, "file", None)) is None or own.process != os.getpid():  # a forked child shares none
        own = _local.file = _MemoryFile()
    os.ftruncate(own.descriptor, len(content))  # which fails at a limit on files' sizes, where a write would be cut
    os.pwrite(own.descriptor, content, 0)
    os.lseek(own.descriptor, 0, os.SEEK_SET)
    return os.dup(own.descriptor)
