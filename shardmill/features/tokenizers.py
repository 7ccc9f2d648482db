"""Texts to tokens. Each function also gives the offset of each text's first token."""

import re
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from shardmill import storage
from shardmill.errors import UsageError, quoted
from shardmill.kernels.strings import Spans, Strings, offsets_of
from shardmill.kernels.words import split_words
from shardmill.spec.feature import Tokenizer

_FILE = "tokenizer.json"
_PRETRAINED_BATCH = 512  # an encoding takes a hundred times its text's memory


def split(texts: Strings, tokenizer: str | Tokenizer) -> tuple[Strings | Spans, np.ndarray]:
    if isinstance(tokenizer, Tokenizer):
        return _matches(texts, re.compile(tokenizer.pattern or ""))
    return _characters(texts) if tokenizer == "characters" else split_words(texts)


def _characters(texts: Strings) -> tuple[Strings, np.ndarray]:
    data = texts.joined
    starts = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
    return Strings(starts, data), np.searchsorted(starts, texts.offsets - texts.offsets[0])


def _matches(texts: Strings, pattern: re.Pattern[str]) -> tuple[Strings, np.ndarray]:
    # Python's engine, though slower than Arrow's: there, \w and \b stop at the first letter outside ASCII.
    def tokens_of(text: str) -> list[str]:
        found = [match[0] for match in pattern.finditer(text)] if pattern.groups else pattern.findall(text)
        return list(filter(None, found))

    tokens = pa.array(map(tokens_of, _decoded(texts)), pa.large_list(pa.large_string()))
    return Strings.from_arrow(tokens.flatten()), tokens.offsets.to_numpy()


def pretrained_ids(texts: Strings, tokenizer: Any) -> tuple[np.ndarray, np.ndarray]:
    decoded, ids = _decoded(texts), []
    for start in range(0, len(decoded), _PRETRAINED_BATCH):
        ids += [each.ids for each in tokenizer.encode_batch(decoded[start : start + _PRETRAINED_BATCH])]
    return np.fromiter(chain.from_iterable(ids), np.int64), offsets_of(np.fromiter(map(len, ids), np.int64))


def _decoded(texts: Strings) -> list[str]:
    return texts.to_arrow(pa.large_string()).to_pylist()


def fetch_pretrained(name: str) -> bytes:
    """A tokenizer's file, from a path or from Hugging Face's hub, with its bytes as they are there."""
    library = _library()
    try:
        if storage.is_absolute(name):
            path = name if name.endswith(".json") else storage.join(name, _FILE)
        else:
            from huggingface_hub import hf_hub_download  # comes with `tokenizers`

            path = hf_hub_download(name, _FILE)
        data = storage.read(path)
        library.Tokenizer.from_str(data.decode())
    except Exception as error:  # the library raises bare Exceptions
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"The pretrained tokenizer {quoted(name, 200)} can't be loaded: {cause}") from None
    return data


def load_pretrained(data: bytes, max_length: int | None) -> Any:
    """With the file's own padding and truncation off: readers pad, and only `max_length` may drop tokens."""
    library = _library()
    tokenizer = library.Tokenizer.from_str(data.decode())
    if hasattr(tokenizer, "compile"):  # from release 1.0, which left out the methods below
        tokenizer.padding = None
        tokenizer.truncation = None if max_length is None else library.Truncation(max_length)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if max_length is not None:
        tokenizer.enable_truncation(max_length)
    return tokenizer


def check_max_length(name: str, data: bytes, max_length: int) -> None:
    special = len(load_pretrained(data, None).encode("").ids)
    if max_length <= special:
        raise UsageError(
            f"features.{name}.max_length: must exceed the {special} special tokens that the tokenizer adds."
        )


def _library() -> Any:
    try:
        import tokenizers
    except ImportError:
        raise UsageError("A pretrained tokenizer needs the `tokenizers` package: pip install tokenizers") from None
    return tokenizers
