"""The keys under `input`: which files to read, and how."""

from collections.abc import Mapping
from dataclasses import dataclass

from shardmill.spec import checks
from shardmill.spec.checks import either, integer, key, mapping_of, mark, one_of, text, texts


@dataclass(frozen=True)
class Input:
    files: tuple[str, ...] | dict[str, tuple[str, ...]] = key(
        either(Mapping, mapping_of(texts, checks.split_name), texts), ()
    )
    format: str | None = key(text)
    delimiter: str | None = key(mark)
    quote: str = key(mark, '"')
    escape: str | None = key(one_of(["backslash"]), is_new=True)
    columns: tuple[str, ...] | None = key(texts)
    skip_rows: int | None = key(integer(0))
    short_rows: str = key(one_of(["reject", "pad"]), "reject")
    encoding: str = key(checks.encoding, "utf-8")
    decimal: str | None = key(one_of([".", ","]))
    thousands: str | None = key(mark)
    missing: tuple[str, ...] = key(texts, ())
    lines: dict[str, int] = key(mapping_of(integer(1, 2**31)), {})
