"""Numbers and users' text as the page shows them. Things that differ never read the same."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

DIGITS = 4
_MOST_DIGITS = 17

# A browser drops or hides control characters, and obeys those that set the direction of text.
_PICTURES = {code: chr(0x2400 + code) for code in range(32)} | {0x7F: "␡"}
_PICTURES |= {code: f"⟨{code:04X}⟩" for code in (0x200B, 0xFEFF, *range(0x202A, 0x202F), *range(0x2066, 0x206A))}


def percent(share: float) -> str:
    """Never rounded to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def percents_apart(first: float, second: float) -> list[str]:
    texts = [percent(first), percent(second)]
    return texts if texts[0] != texts[1] else [f"{each}%" for each in numbers_apart([100 * first, 100 * second], 2)]


def number(value: Any, digits: int = DIGITS) -> str:
    """With at least so many significant digits, and a whole number with all of its own."""
    if isinstance(value, int | np.integer):
        return f"{value:,}" if abs(int(value)) >= 10_000 else str(value)
    value = float(str(value)) + 0  # a float32's shortest decimal, and no negative zero
    if not 1000 <= abs(value) < 1e16:
        return f"{value:.{digits}g}"
    return fixed_point(value, max(digits - len(str(int(abs(value)))), 0))


def fixed_point(value: float, decimals: int) -> str:
    """With no zero at the end of its fraction."""
    text = f"{value:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def numbers_apart(values: Sequence[Any], digits: int = DIGITS) -> list[str]:
    """With as many more digits as it takes to tell them apart."""
    while len(set(texts := [number(each, digits) for each in values])) < len(set(values)) and digits < _MOST_DIGITS:
        digits += 1
    return texts


def byte_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def visible(text: str, limit: int = 200) -> str:
    """A long text loses its middle, since paths, addresses and columns' names tend to differ at the end."""
    if len(text) > limit:
        text = _excerpt(text, limit // 2)
    inner = (text := text.translate(_PICTURES)).strip()
    leading = len(text) - len(text.lstrip())
    return "␣" * leading + inner + "␣" * (len(text) - leading - len(inner)) or "(empty)"


def texts_apart(texts: Sequence[str], limit: int) -> list[str]:
    """Short labels, no two alike. Those that differ only in the middle show the place where they do."""
    labels = [visible(text, limit) for text in texts]
    alike: dict[str, list[int]] = {}
    for place in sorted(range(len(texts)), key=texts.__getitem__):
        alike.setdefault(labels[place], []).append(place)
    for places in alike.values():
        for rank, place in enumerate(places):
            neighbours = [texts[other] for other in places[max(rank - 1, 0) : rank + 2] if texts[other] != texts[place]]
            if neighbours and len(texts[place]) > limit:
                shared = max(len(os.path.commonprefix([texts[place], other])) for other in neighbours)
                labels[place] = visible(_excerpt(texts[place], limit // 4, shared), len(texts[place]) + 2)
    times, seen = Counter(labels), Counter[str]()
    for place, label in enumerate(labels):
        if times[label] > 1:
            seen[label] += 1
            labels[place] = f"{label} ({seen[label]})"
    return labels


def _excerpt(text: str, reach: int, middle: int | None = None) -> str:
    """About `reach` code points from each end, and from each side of `middle`."""
    head, tail = _character_at(text, reach)[0], _character_at(text, len(text) - reach - 1)[1]
    if middle is None:
        return f"{text[:head]}…{text[tail:]}"
    own = _character_at(text, middle)
    start = min(_character_at(text, max(middle - reach, 0) - 1)[1], own[0])
    stop = max(_character_at(text, middle + reach)[0], own[1])
    start, stop = (min(max(each, head), tail) for each in (start, stop))
    gaps = ("…" * (start > head), "…" * (stop < tail)) if start < stop else ("…", "")
    return text[:head] + gaps[0] + text[start:stop] + gaps[1] + text[tail:]


def _character_at(text: str, place: int) -> tuple[int, int]:
    """The span of what a reader sees as one character, such as a flag, or a letter with its accents."""
    if text.isascii() or not 0 <= place < len(text):
        return place, place + 1
    import regex  # which a run that cuts no such text needn't load

    start = max(text.rfind(" ", 0, place), 0)  # a character starts at a space, whatever is before it
    return next(each.span() for each in regex.finditer(r"\X", text, pos=start) if each.end() > place)


def rejoined(head: str, tail: str) -> str:
    """The ends of a text that was cut anywhere, less the characters that the cuts may have broken."""
    import regex

    head = head if head.isascii() else head[: _character_at(head, len(head) - 1)[0]]
    # A flag is two letters, so an odd one out is half of one. Anything else but ASCII may be a character's rest.
    flags = regex.match(r"\p{Regional_Indicator}*", tail).end()
    broken = regex.match(r"(?:(?=[^\0-\x7f])[\p{GCB=Extend}\p{GCB=ZWJ}]*\X)?", tail).end()
    return f"{head}…{tail[flags % 2 if flags else broken :]}"
