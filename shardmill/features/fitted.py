"""Vocabularies, statistics and tokenizers, ready to encode with. Threads share one."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shardmill.features.text import vocabulary
from shardmill.features.text.lookup import Lookup
from shardmill.features.text.tokenizers import load_pretrained
from shardmill.kernels.strings import Spans, Strings
from shardmill.manifest import read_own_file


@dataclass
class Fitted:
    folder: str  # where the paths of vocabularies and tokenizers start
    vocabularies: dict[str, vocabulary.Entry]
    statistics: dict[str, list[dict[str, Any]]]  # by feature, one for each of its columns
    _lock: threading.RLock = field(default_factory=threading.RLock)
    _loaded: dict[Any, Any] = field(default_factory=dict)
    _lookups: dict[str, Lookup] = field(default_factory=dict)

    def ids(self, name: str, tokens: Strings | Spans) -> np.ndarray:
        if not (lookup := self._lookup(name)).is_built:
            # While another thread holds this table up, this one builds those that will be asked for next.
            for each in [name, *self.vocabularies]:
                if not lookup.is_built:
                    self._lookup(each).build(waits=False)
            lookup.build(waits=True)
        return lookup.ids(tokens)

    def _lookup(self, name: str) -> Lookup:
        return self._lookups.get(name) or self._lookups.setdefault(name, Lookup(self.folder, self.vocabularies[name]))

    def tokenizer(self, path: str, max_length: int | None) -> Any:
        return self.once((path, max_length), lambda: load_pretrained(read_own_file(self.folder, path), max_length))

    def once(self, key: Hashable, load: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._loaded:
                self._loaded[key] = load()
            return self._loaded[key]
