"""A vocabulary's order and its file: a token per line, with the line's number as its id."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings

from shardmill import storage
from shardmill.errors import DataError, UsageError, describe_os_error, quoted
from shardmill.kernels.ranking import Ranking
from shardmill.kernels.records.crc import crc32c, crc_text
from shardmill.kernels.strings import Spans, Strings
from shardmill.spec.model import VocabularyOptions

Entry = dict[str, Any]  # a vocabulary's place in the manifest

_SHARES, _LEAST_SHARE = 16, 1 << 15  # of the tokens that are ranked
_NOTHING, _NEWLINE = pa.array([b"", b"\n"], pa.large_binary())
_SIGNS = {"\n": "␊", "\r": "␍"}  # what a line holds for a line break in its token
_PIECE = 1 << 18
_LINES_LOOKED_AT = 1000
_EMBEDDING = re.compile(r"\S+( -?\d[\d.e+-]*){3,} ?")
_JSON = re.compile(r'\s*(\{\s*"[^\n]*"\s*:|\[\s*"[^\n]*"\s*,)')
_ONE_A_LINE = "A vocabulary's `file` has one token on each line, and nothing else"


def path_of(name: str, others_differ_in_case: bool) -> str:
    """The name itself where that is safe as a file's name."""
    safe = re.sub(r"[^\w .()-]|^\.", "_", name)[:50]
    if safe != name or others_differ_in_case or not name:
        safe += "-" + hashlib.sha256(name.encode()).hexdigest()[:12]
    return f"vocabularies/{safe}.txt"


def best(counts: pa.Table, limit: int | None) -> pa.Table:
    """The `limit` tokens that rank first, in no order."""
    if limit is None or limit >= len(counts):
        return counts
    ranking = Ranking(Strings.from_arrow(counts["token"].combine_chunks()), counts["count"].to_numpy(), limit)
    ranking.divide(1)
    return counts.take(ranking.order)


def ranked(counts: pa.Table, mapped: Callable[..., Iterable[Any]] = map) -> pa.ChunkedArray:
    """The tokens by rank. `mapped` may share the work among threads. It is least if the table has one chunk."""
    tokens = counts["token"].chunk(0) if counts["token"].num_chunks == 1 else counts["token"].combine_chunks()
    ranking = Ranking(Strings.from_arrow(tokens), counts["count"].to_numpy(), len(counts))
    share = max(len(counts) // _SHARES, _LEAST_SHARE)
    ranges = ranking.divide(share)
    ranges = ranges[np.argsort(ranges[:, 0])]
    firsts = np.unique(ranges[:, 0] // share, return_index=True)[1][1:]
    bounds = [0, *ranges[firsts, 0], len(counts)]

    def finished(part: tuple[np.ndarray, tuple[int, int]]) -> pa.Array:
        ranking.divide(1, part[0])
        return tokens.take(ranking.order[slice(*part[1])])

    return pa.chunked_array(list(mapped(finished, zip(np.split(ranges, firsts), pairwise(bounds), strict=True))))


def leading_tokens(options: VocabularyOptions) -> list[str]:
    """The lines above the first token. A vocabulary that grows has its unknown ids there, where they never move."""
    reserved = options.reserved or ()
    names = (name for number in count() if (name := f"[UNK_{number}]" if number else "[UNK]") not in reserved)
    return [*reserved, *islice(names, options.oov_buckets * options.grow)]


def extended(
    text: bytes, tokens: pa.ChunkedArray, options: VocabularyOptions, mapped: Callable[..., Iterable[Any]] = map
) -> bytes:
    """The file `text` with those of the tokens added that it lacks, as far as `max_size` allows."""
    lines = lines_of(text).packed().to_arrow()
    tokens = _as_lines(tokens)
    tokens = tokens.filter(pc.invert(pc.is_in(tokens, lines))) if len(lines) else tokens
    if options.max_size is not None:
        tokens = tokens[: max(0, options.max_size + len(leading_tokens(options)) - len(lines))]
    if options.order == "name" and (options.file is None or len(lines) > len(leading_tokens(options))):
        tokens = tokens.sort()  # after `max_size` has chosen them by count
    ended = mapped(lambda chunk: pc.binary_join_element_wise(chunk, _NOTHING, _NEWLINE), tokens.chunks)
    return b"".join([text, *(Strings.from_arrow(chunk).joined.data for chunk in ended)])


def _as_lines(tokens: pa.ChunkedArray) -> pa.ChunkedArray:
    for mark, sign in _SIGNS.items():
        if any((Strings.from_arrow(chunk).joined == ord(mark)).any() for chunk in tokens.chunks):
            tokens = pa.chunked_array([pc.unique(pc.replace_substring(tokens, mark, sign))])
    return tokens


def token_of(line: str) -> str:
    return line.replace(_SIGNS["\n"], "\n").replace(_SIGNS["\r"], "\r")


def spellings(text: bytes) -> list[Spans]:
    """The tokens by id: as the lines have them, and if that differs, with their line breaks."""
    found = [lines_of(text)]
    for mark, sign in _SIGNS.items():
        if not text.isascii() and sign.encode() in text:
            tokens = Strings.from_arrow(pc.replace_substring(found[-1].packed().to_arrow(), sign, mark))
            found[1:] = [Spans(np.column_stack([tokens.offsets[:-1], tokens.offsets[1:]]), tokens.data)]
    return found


def describe(path: str, text: bytes, options: VocabularyOptions) -> Entry:
    size = _count_lines(text)
    return {
        "path": path,
        "size": size,
        "oov_buckets": options.oov_buckets,
        "first_oov_id": len(options.reserved or ()) if options.grow else size,
        "num_ids": size if options.grow else size + options.oov_buckets,
        "crc32c": crc_text(crc32c(text)),
    }


def _count_lines(text: bytes) -> int:
    return sum(lines for _, _, lines in pieces_of(text))


def lines_of(text: bytes) -> Spans:
    data = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    return Spans(np.column_stack([np.append(0, ends + 1)[:-1], ends]), data)


def pieces_of(text: bytes) -> Iterator[tuple[int, int, int]]:
    """The start, the stop and the count of some whole lines, few enough to be worked on in the processor's cache."""
    start = 0
    while start < len(text):
        stop = text.find(b"\n", start + _PIECE) + 1 or len(text)
        yield start, stop, int(np.count_nonzero(np.frombuffer(text, np.uint8, stop - start, start) == ord("\n")))
        start = stop


def read(folder: str, entry: Entry) -> bytes:
    """A dataset's vocabulary as its manifest knows it: a later append may have added lines."""
    path = storage.join(folder, entry["path"])
    text = storage.read(path)
    if _count_lines(text) != entry["size"] or not text.endswith(b"\n"):
        ends = lines_of(text).bounds[: entry["size"], 1]
        text = text[: ends[-1] + 1 if len(ends) else 0]
    if crc_text(crc32c(text)) != entry["crc32c"]:
        raise DataError(f"{path} has changed since it was written, so its ids can't be trusted.")
    return text


def read_given(path: str) -> list[str]:
    """A user's list of tokens."""
    try:
        text, _ = webencodings.decode(storage.read(path), "utf-8", errors="strict")
    except OSError as error:
        raise UsageError(f"A vocabulary's file can't be read: {describe_os_error(error)}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    tokens = re.split(r"\r\n?|\n", text.rstrip("\r\n")) if text.strip("\r\n") else []
    if kind := _other_kind(path, tokens[:_LINES_LOOKED_AT]):
        raise UsageError(f"{path} is {kind}: line 1 is {quoted(tokens[0])}.\n{_ONE_A_LINE}. Save its tokens alone.")
    first_lines: dict[str, int] = {}
    for line, token in enumerate(tokens, 1):
        if not token or first_lines.setdefault(token, line) != line:
            problem = f"repeats {quoted(token)} from line {first_lines[token]}" if token else "is blank"
            raise UsageError(f"{path}, line {line} {problem}. A vocabulary has one distinct token on each line.")
    return tokens


def _other_kind(path: str, lines: list[str]) -> str | None:
    """Where the form leaves no doubt. "Smith, Ann" and "Route 66" may be tokens, so only the rows tell about those."""
    if not lines:
        return None
    if all("\t" in line.strip() for line in lines):
        return "a table"
    if path.lower().endswith(".csv") and any(all(mark in line for line in lines) for mark in ",;"):
        return "a table"
    if all(map(_EMBEDDING.fullmatch, lines[1:] or lines)):  # word2vec's first line has only two sizes
        return "a file of embeddings"
    return "JSON" if _JSON.match("\n".join(lines[:2])) else None


def none_known(name: str, path: str, first_line: str) -> DataError:
    return DataError(
        f"No token of {quoted(name)} is in {path}, whose line 1 is {quoted(first_line)}, so all would be unknown.\n"
        f"{_ONE_A_LINE}. Case and spaces must agree with the rows', which `lowercase: true` may settle."
    )


def as_text(tokens: Sequence[str]) -> bytes:
    lines = "".join(token.replace("\n", _SIGNS["\n"]) + "\n" for token in tokens)
    return lines.replace("\r", _SIGNS["\r"]).encode()
