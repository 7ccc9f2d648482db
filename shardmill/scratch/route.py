"""How bulk data crosses from one stage to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shardmill import storage
from shardmill.kernels.strings import Spans, Strings
from shardmill.scratch import blobs, spill
from shardmill.scratch.files import put
from shardmill.scratch.shares import Cargo


class Sent(NamedTuple):
    """Entries on their way into an `Exchange`."""

    parcel: spill.Spill | blobs.Blob


@dataclass(frozen=True)
class Route:
    scratch: str
    is_by_engine: bool  # else by files

    def send(self, topic: str, keys: np.ndarray, items: Strings | Spans) -> Iterator[Sent]:
        if self.is_by_engine:
            yield from map(Sent, blobs.cut(topic, keys, items))
        else:
            yield Sent(spill.write(self.scratch, topic, keys, items))

    def stow(self, data: Any) -> Cargo:
        return bytes(data) if self.is_by_engine else put(self.scratch, data)


def fetch(cargo: Cargo) -> bytes:
    return cargo if isinstance(cargo, bytes) else storage.read(cargo)
