"""Where a run keeps its files."""

from dataclasses import dataclass

from shardmill import storage


@dataclass(frozen=True)
class Folders:
    output: str
    work: str  # inside `output`, so that publishing is a rename
    scratch: str

    def staged(self, name: str) -> str:
        """Where a file of the dataset waits to be published."""
        return storage.join(self.work, "staged", name)
