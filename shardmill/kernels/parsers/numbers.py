"""Text to numbers, and what a column's text says about its type."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.libc.float import LDBL_MANT_DIG
from cython.cimports.libc.math import INFINITY, NAN, isinf, isnan
from cython.cimports.libc.stdint import INT64_MAX
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.stdlib import strtod
from cython.cimports.shardmill.kernels.inline.compiler import trailing_zeros, u128

from shardmill.kernels.parsers.symbols import without_symbol
from shardmill.kernels.strings import Strings

if not cython.compiled:
    from shardmill.kernels.inline.characters import is_digit, is_letter
    from shardmill.kernels.inline.memory import load64
    from shardmill.kernels.inline.types import (
        Bytes,
        Int64s,
        MutableBytes,
        MutableInt64s,
        UInt64s,
        i32,
        i64,
        u8,
        u32,
        u64,
    )

OK = cython.declare(cython.const[i32], 0)
MISSING = cython.declare(cython.const[i32], 1)
NOT_A_NUMBER = cython.declare(cython.const[i32], 2)
NOT_WHOLE = cython.declare(cython.const[i32], 3)
OUT_OF_RANGE = cython.declare(cython.const[i32], 4)
globals().update(OK=OK, MISSING=MISSING, NOT_A_NUMBER=NOT_A_NUMBER, NOT_WHOLE=NOT_WHOLE, OUT_OF_RANGE=OUT_OF_RANGE)

_EMPTY = cython.declare(cython.const[i32], 1)
_MISSING_WORD = cython.declare(cython.const[i32], 2)
_TEXT = cython.declare(cython.const[i32], 4)
_CODE = cython.declare(cython.const[i32], 8)
_BARE_EXPONENT = cython.declare(cython.const[i32], 16)
_BOOLEAN = cython.declare(cython.const[i32], 32)
_POINTED = cython.declare(cython.const[i32], 64)
_FRACTION = cython.declare(cython.const[i32], 128)
_PAST_FLOAT32 = cython.declare(cython.const[i32], 256)
_GROUPED = cython.declare(cython.const[i32], 512)


class Trait(IntEnum):
    EMPTY = _EMPTY
    MISSING_WORD = _MISSING_WORD
    TEXT = _TEXT
    CODE = _CODE  # 00501, or an integer past int64
    BARE_EXPONENT = _BARE_EXPONENT  # 623049e6
    BOOLEAN = _BOOLEAN
    POINTED = _POINTED  # written as a float
    FRACTION = _FRACTION  # no int64 holds it
    PAST_FLOAT32 = _PAST_FLOAT32  # a whole number that float32 would change
    GROUPED = _GROUPED
    # The kernel gives none of these: see features/fitting/spellings.py.
    WITH_SYMBOL = 1024
    SPACED = 2048  # its thousands are marked by a space or an apostrophe
    SURELY_ONE = 4096  # and those can't be the gaps of a list


class Style(NamedTuple):
    decimal: str = "."
    thousands: str = ""
    symbol: str = ""


def _key(word: str) -> int:
    return int.from_bytes(word.encode(), "big")


# What databases, spreadsheets, pandas, R and people write for no value. exporting/features/cells.py has the same.
_MISSING_WORDS = (
    r"na n/a nan null none nat n.a. <na> -nan \n ? - -- --- . .. ... #n/a #div/0! #value! #num! #ref! #name? #null!"
    " \N{EN DASH} \N{EM DASH}"
)
_MISSING_KEYS = cython.declare(UInt64s, np.array([*map(_key, _MISSING_WORDS.split())], np.uint64))
_TRUE = cython.declare(u64, _key("true"))
_FALSE = cython.declare(u64, _key("false"))
_INF = cython.declare(u64, _key("inf"))
_INFINITY = cython.declare(u64, _key("infinity"))

_TENS = cython.declare(cython.double[::1], np.array([float(10**power) for power in range(23)]))  # all that are exact
# For each row of `_mark_places`, what divides a positive cell, a negative one, and an empty one.
_SCALES = cython.declare(
    cython.double[::1], np.outer([1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1, 1], [1, -1, np.nan, np.nan]).ravel()
)
_LAST_BYTES = cython.declare(UInt64s, np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64))
_ZEROS = cython.declare(cython.const[u64], 0x3030303030303030)
_MOST_DIGITS = cython.declare(cython.const[i32], 800)  # no later digit of a double's can do more than break a tie
_MOST_KINDS = 1 << 20  # far more than the traits can be combined in


def parse_numbers(cells: Strings, dtype: str, style: Style) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, and each cell's status unless all are OK."""
    cells = without_symbol(cells, style.symbol) if style.symbol else cells
    values, status = np.empty(len(cells), dtype), np.empty(len(cells), np.uint8)
    number = _Number(cells.data, style)
    if dtype == "int64":
        _parse_ints(cells.offsets, number, values, status)
    elif dtype == "float32":
        _parse_floats[cython.float](cells.offsets, number, _mark_places(style.decimal), values, status)
    else:
        _parse_floats[cython.double](cells.offsets, number, _mark_places(style.decimal), values, status)
    return values, status if np.count_nonzero(status) else None


def traits(cells: Strings, first: Style, second: Style) -> np.ndarray:
    """Each cell's `Trait`s when read in the first style, and above 16 bits in the second."""
    found = np.empty(len(cells), np.uint32)
    _find_traits(cells.offsets, _Number(cells.data, first), _Number(cells.data, second), found)
    return found


def tally(kinds: np.ndarray) -> list[list[int]]:
    """Each of the few distinct values, with its first place and its count."""
    found = np.zeros((min(len(kinds), _MOST_KINDS), 3), np.int64)
    values: cython.const[u32][::1] = np.ascontiguousarray(kinds, np.uint32)
    rows: i64[:, ::1] = found
    distinct: i64 = 0
    place: i64
    with cython.nogil:
        for place in range(values.shape[0]):
            at: i64 = 0
            while at < distinct and rows[at, 0] != values[place]:
                at += 1
            if at == distinct:
                rows[at, 0], rows[at, 1] = values[place], place
                distinct += 1
            rows[at, 2] += 1
    return found[:distinct].tolist()


@cython.cfunc
def _parse_ints(offsets: Int64s, number: "_Number", values: MutableInt64s, status: MutableBytes) -> cython.void:
    with cython.nogil:
        row: i64 = _read_short_ints(number.data, offsets, 0, values, status)
        while row < values.shape[0]:
            status[row] = number.read(offsets[row], offsets[row + 1]) or number.to_int()
            values[row] = number.whole if status[row] == OK else 0
            row = _read_short_ints(number.data, offsets, row + 1, values, status)


@cython.cfunc
def _parse_floats(
    offsets: Int64s, number: "_Number", places: UInt64s, values: cython.floating[::1], status: MutableBytes
) -> cython.void:
    """A float32 is rounded from a double, as in `numpy.float32(float(text))`."""
    with cython.nogil:
        row: i64 = _read_short_floats(number.data, offsets, 0, places, values, status)
        while row < values.shape[0]:
            plain: cython.double = _of_two_pointed_words(number.data, offsets[row], offsets[row + 1], number.decimal)
            if not isnan(plain):
                values[row], status[row] = plain, OK
            else:
                status[row] = number.read(offsets[row], offsets[row + 1])
                values[row] = number.to_double(cython.floating is cython.float) if status[row] == OK else NAN
                if isinf(values[row]) and not number.is_infinite:
                    status[row] = OUT_OF_RANGE
            row += 1
            if row < values.shape[0] and offsets[row + 1] - offsets[row] <= 8:  # long ones come together
                row = _read_short_floats(number.data, offsets, row, places, values, status)


@cython.cfunc
def _find_traits(offsets: Int64s, first: "_Number", second: "_Number", found: u32[::1]) -> cython.void:
    data: Bytes = first.data
    row: i64
    with cython.nogil:
        for row in range(len(found)):
            start: i64 = offsets[row]
            stop: i64 = offsets[row + 1]
            if _is_plain_int(data, start, stop):
                found[row] = (start == stop) * (_EMPTY | _EMPTY << 16)
            elif start < stop and _is_plain_text(data[start], data[stop - 1]):
                found[row] = _TEXT | _TEXT << 16
            else:
                own: cython.int = first.traits(start, stop)
                # Styles differ in their marks, which are never letters.
                may_differ: cython.bint = own & (_TEXT | _POINTED | _GROUPED) and not is_letter(data[start])
                found[row] = own | (second.traits(start, stop) if may_differ else own) << 16


# Most cells are short: empty, or perhaps a minus and then up to eight bytes of digits with at most one decimal mark.
# Those are read as one word. Their lengths and signs follow no pattern, so nothing branches on them.
_Short = cython.struct(digits=u64, is_negative=i64)


@cython.cfunc
@cython.inline
@cython.nogil
def _short_cell(data: Bytes, start: i64, stop: i64) -> _Short:
    """Each digit's value in a byte, after leading zeros. A longer cell, or one at an end of `data`, has no digits."""
    if cython.likely(stop >= 8 and start < data.shape[0]):
        # A minus, and more after it, make both terms negative. A comparison would wait for the last cell's register.
        is_negative: i64 = cython.cast(u64, ((data[start] ^ ord("-")) - 1) & (start + 1 - stop)) >> 63
        size: u64 = stop - start - is_negative
        if cython.likely(size <= 8):
            return _Short((load64(data, stop - 8) ^ _ZEROS) & _LAST_BYTES[size], is_negative)
    return _Short(cython.cast(u64, -1), False)


@cython.cfunc
@cython.nogil
def _read_short_ints(data: Bytes, offsets: Int64s, first: i64, values: MutableInt64s, status: MutableBytes) -> i64:
    """Returns the first row that is not one."""
    row: i64
    for row in range(first, values.shape[0]):
        start: i64 = offsets[row]
        stop: i64 = offsets[row + 1]
        cell: _Short = _short_cell(data, start, stop)
        if cython.unlikely(_non_digits(cell.digits)):
            values[row], status[row] = _of_two_words(data, start, stop), OK
            if values[row] < 0:
                return row
            continue
        values[row] = (_value_of(cell.digits) ^ -cell.is_negative) + cell.is_negative
        status[row] = MISSING * (start == stop)
    return values.shape[0]


@cython.cfunc
@cython.inline
@cython.nogil
def _of_two_words(data: Bytes, start: i64, stop: i64) -> i64:
    """Nine to sixteen digits, as times and keys have. -1 for any other cell."""
    if stop < 16 or not 8 < stop - start <= 16:
        return -1
    high: u64 = (load64(data, stop - 16) ^ _ZEROS) & _LAST_BYTES[stop - start - 8]
    low: u64 = load64(data, stop - 8) ^ _ZEROS
    return -1 if _non_digits(high) | _non_digits(low) else _value_of(high) * 100_000_000 + _value_of(low)


@cython.cfunc
@cython.inline
@cython.nogil
def _of_two_pointed_words(data: Bytes, start: i64, stop: i64, mark: cython.int) -> cython.double:
    """Perhaps a minus, and 8 to 16 bytes of digits with one decimal mark, as a float32 is written. Else NaN."""
    if stop < 16 or not 8 < stop - start <= 17:
        return NAN
    is_negative: i64 = data[start] == ord("-")
    size: i64 = stop - start - is_negative
    high: u64 = (load64(data, stop - 16) ^ _ZEROS) & _LAST_BYTES[min(size - 8, 8)]
    low: u64 = load64(data, stop - 8) ^ _ZEROS
    others: u128 = cython.cast(u128, _non_digits(low)) << 64 | _non_digits(high)
    if size > 16 or not others or others & others - 1:
        return NAN
    is_low: u64 = _non_digits(high) == 0
    place: i64 = 8 * is_low + (trailing_zeros(_non_digits(high) | _non_digits(low)) >> 3)
    if data[stop - 16 + place] != mark:
        return NAN
    both: u128 = cython.cast(u128, low) << 64 | high
    both = (both & (others >> 7) - 1) << 8 | both & -(others << 1)
    whole: i64 = _value_of(cython.cast(u64, both)) * 100_000_000 + _value_of(cython.cast(u64, both >> 64))
    return whole / _TENS[15 - place] * (1 - 2 * is_negative)


@cache
def _mark_places(decimal: str) -> np.ndarray:
    """For a mark in each byte, and for none: the bytes before it, those after it, and the mark as it stands there."""
    places = np.zeros((9, 3, 8), np.uint8)
    for place in range(7 if len(decimal.encode()) == 1 else 0):  # a mark at the end is left to `_Number`
        places[place, 0, :place] = places[place, 1, place + 1 :] = 0xFF
        places[place, 2, place] = ord(decimal) ^ ord("0")
    places[8, 1] = 0xFF
    return places.view(np.uint64).ravel()


@cython.cfunc
@cython.nogil
def _read_short_floats(
    data: Bytes, offsets: Int64s, first: i64, places: UInt64s, values: cython.floating[::1], status: MutableBytes
) -> i64:
    """Returns the first row that is not one."""
    row: i64
    for row in range(first, values.shape[0]):
        start: i64 = offsets[row]
        stop: i64 = offsets[row + 1]
        cell: _Short = _short_cell(data, start, stop)
        others: u64 = _non_digits(cell.digits)
        place: u64 = (trailing_zeros(others >> 1 | cython.cast(u64, 1) << 63) + 1) >> 3
        before: u64 = cell.digits & places[3 * place]
        after: u64 = cell.digits & places[3 * place + 1]
        if cython.unlikely(cell.digits != before | places[3 * place + 2] | after or others & places[3 * place + 1]):
            return row
        is_empty: i64 = start == stop
        values[row] = _value_of(before << 8 | after) / _SCALES[4 * place + 2 * is_empty + cell.is_negative]
        status[row] = MISSING * is_empty
    return values.shape[0]


@cython.cfunc
@cython.inline
@cython.nogil
def _non_digits(digits: u64) -> u64:
    """The top bit of each byte that is over 9."""
    return (digits | (digits + cython.cast(u64, 0x7676767676767676))) & cython.cast(u64, 0x8080808080808080)


@cython.cfunc
@cython.inline
@cython.nogil
def _value_of(digits: u64) -> i64:
    """From a digit in each byte, with the first in the lowest."""
    pairs: u64 = digits * (1 + (10 << 8)) >> 8 & cython.cast(u64, 0x00FF00FF00FF00FF)
    fours: u64 = pairs * (1 + (100 << 16)) >> 16 & cython.cast(u64, 0x0000FFFF0000FFFF)
    return fours * cython.cast(u64, 1 + (10000 << 32)) >> 32


@cython.cfunc
@cython.inline
@cython.nogil
def _is_plain_int(data: Bytes, start: i64, stop: i64) -> cython.bint:
    """Whether the cell is empty or has no traits in any style: a float32 holds it, and it has no leading zero."""
    cell: _Short = _short_cell(data, start, stop)
    if _non_digits(cell.digits):
        return False
    return (_value_of(cell.digits) < 1 << 24) & ((stop - start <= 1) | (data[start + cell.is_negative] != ord("0")))


@cython.cfunc
@cython.inline
@cython.nogil
def _is_plain_text(first: u8, last: u8) -> cython.bint:
    """Whether a cell with these ends starts with a letter, and is none of the words that `_Number` knows."""
    lower: u8 = first | 0x20
    return is_letter(first) and (is_digit(last) or lower not in b"ntfi")


@cython.final
@cython.cclass
class _Number:
    """Reads any cell, and holds what it found in the last one."""

    data: Bytes
    decimal: cython.int  # an unused mark is -1
    thousands: cython.int
    long_form: cython.char[832]

    digits: u64  # the first 19 significant ones
    exponent: i64  # of ten
    written_exponent: i64
    digits_start: i64
    digits_stop: i64
    whole: i64
    is_negative: cython.bint
    is_inexact: cython.bint  # a later digit is not zero
    is_boolean: cython.bint
    is_infinite: cython.bint
    spelling: cython.int  # the traits that the text shows by itself

    def __init__(self, data: np.ndarray, style: Style) -> None:
        self.data = data
        self.decimal = ord(style.decimal) if style.decimal else -1
        self.thousands = ord(style.thousands) if style.thousands else -1

    @cython.cfunc
    @cython.nogil
    def read(self, start: i64, stop: i64) -> cython.int:
        """The cell's status."""
        self.digits = self.exponent = self.written_exponent = self.spelling = 0
        self.is_inexact = self.is_boolean = self.is_infinite = False
        if cython.unlikely(start == stop or not ord("!") <= self.data[start] <= ord("~")):
            start = self._past_spaces(start, stop)
        if cython.unlikely(start < stop and not is_digit(self.data[stop - 1])):
            stop = self._before_spaces(start, stop)
        if start == stop:
            return MISSING

        self.digits_start = self._read_sign(start, stop)
        at: i64 = self._read_digits(self.digits_start, stop, False)
        count: i64 = at - self.digits_start
        has_zero: cython.bint = count > 0 and self.data[self.digits_start] == ord("0")
        # A leading zero, or the plus of a telephone number, would be lost in a number.
        if (count > 1 and has_zero) or (count > 8 and at == stop and self.data[start] == ord("+")):
            self.spelling |= _CODE
        if cython.unlikely(self.thousands >= 0 and count > 0 and self._group_mark_size(at, stop) > 0):
            at = 0 if count > 3 or has_zero else self._read_groups(at, stop)
            if not at:
                return NOT_A_NUMBER
        if at < stop and self.data[at] == self.decimal:
            fraction: i64 = at + 1
            at = self._read_digits(fraction, stop, True)
            count += at - fraction
            self.spelling |= _POINTED
        if cython.unlikely(count == 0):
            return self._read_word(start, stop)
        self.digits_stop = at
        return OK if at == stop else self._read_exponent(at, stop)

    @cython.cfunc
    @cython.nogil
    def _no_break_space_size(self, at: i64, stop: i64) -> i64:
        """Spreadsheets put these in and around numbers."""
        if stop - at >= 2 and self.data[at] == 0xC2 and self.data[at + 1] == 0xA0:
            return 2
        return 3 * self._has_three(at, stop, 0xE2, 0x80, 0xAF)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _has_three(self, at: i64, stop: i64, first: u8, second: u8, third: u8) -> cython.bint:
        return stop - at >= 3 and self.data[at] == first and self.data[at + 1] == second and self.data[at + 2] == third

    @cython.cfunc
    @cython.nogil
    def _past_spaces(self, start: i64, stop: i64) -> i64:
        size: i64 = 1
        while size and start < stop:
            size = 1 if self.data[start] <= ord(" ") else self._no_break_space_size(start, stop)
            start += size
        return start

    @cython.cfunc
    @cython.nogil
    def _before_spaces(self, start: i64, stop: i64) -> i64:
        size: i64 = 1
        while size and start < stop:
            size = 1 if self.data[stop - 1] <= ord(" ") else self._no_break_space_size(max(start, stop - 2), stop)
            stop -= size
        return stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _read_sign(self, start: i64, stop: i64) -> i64:
        if cython.unlikely(self._has_three(start, stop - 1, 0xE2, 0x88, 0x92)):  # Unicode's minus
            self.is_negative = True
            return start + 3
        self.is_negative = self.data[start] == ord("-")
        return start + (self.is_negative | (self.data[start] == ord("+")))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _read_digits(self, start: i64, stop: i64, is_fraction: cython.bint) -> i64:
        digits: u64 = self.digits
        at: i64 = start
        while at + 8 <= stop and digits < cython.cast(u64, 10**11):
            eight: u64 = load64(self.data, at) ^ _ZEROS
            if _non_digits(eight):
                break
            digits = digits * 100_000_000 + _value_of(eight)
            at += 8
        if is_fraction and stop - at < 8 <= stop and digits < cython.cast(u64, 10**11):
            eight = (load64(self.data, stop - 8) ^ _ZEROS) & _LAST_BYTES[stop - at]
            if not _non_digits(eight):  # a branch for each digit would be guessed wrongly at the last
                digits, at = digits * cython.cast(u64, _TENS[stop - at]) + _value_of(eight), stop
        while at < stop and is_digit(self.data[at]) and digits < cython.cast(u64, 10**18):
            digits = digits * 10 + (self.data[at] - ord("0"))
            at += 1
        self.digits = digits
        if is_fraction:
            self.exponent -= at - start
        while at < stop and is_digit(self.data[at]):
            self.exponent += not is_fraction
            self.is_inexact |= self.data[at] != ord("0")
            at += 1
        return at

    @cython.cfunc
    @cython.nogil
    def _group_mark_size(self, at: i64, stop: i64) -> i64:
        if at < stop and self.data[at] == self.thousands:
            return 1
        return self._no_break_space_size(at, stop) if self.thousands == ord(" ") else 0

    @cython.cfunc
    @cython.nogil
    def _read_groups(self, at: i64, stop: i64) -> i64:
        """Where they end, or 0 if one has the wrong size."""
        count: i64 = 0
        while self._group_mark_size(at, stop):
            group: i64 = at + self._group_mark_size(at, stop)
            at = self._read_digits(group, stop, False)
            count = at - group
            if not 2 <= count <= 3:  # 12,34,567 is Indian grouping
                return 0
        self.spelling |= _GROUPED
        return at if count == 3 else 0

    @cython.cfunc
    @cython.nogil
    def _read_exponent(self, at: i64, stop: i64) -> cython.int:
        if self.data[at] not in b"eE" or at + 1 == stop:
            return NOT_A_NUMBER
        sign: u8 = self.data[at + 1]
        has_sign: cython.bint = sign in b"+-"
        first: i64 = at + 1 + has_sign
        exponent: i64 = 0
        for at in range(first, stop):
            if not is_digit(self.data[at]):
                return NOT_A_NUMBER
            if exponent < 1_000_000_000:
                exponent = exponent * 10 + (self.data[at] - ord("0"))
        self.spelling |= _POINTED if has_sign or self.spelling & _POINTED else _BARE_EXPONENT
        self.written_exponent = -exponent if sign == ord("-") else exponent
        self.exponent += self.written_exponent
        return OK if first < stop else NOT_A_NUMBER

    @cython.cfunc
    @cython.nogil
    def _key_at(self, start: i64, stop: i64) -> u64:
        """As `_key` of the text in lower case, or 0 if it is too long."""
        key: u64 = 0
        at: i64
        for at in range(start, stop if stop - start <= 8 else start):
            byte: u8 = self.data[at]
            key = key << 8 | (byte | 0x20 if is_letter(byte) else byte or 0xFF)
        return key

    @cython.cfunc
    @cython.nogil
    def _read_word(self, start: i64, stop: i64) -> cython.int:
        word: u64 = self._key_at(start, stop)
        bare: u64 = self._key_at(self.digits_start, stop)
        each: i64
        for each in range(_MISSING_KEYS.shape[0]):
            if word == _MISSING_KEYS[each]:
                return MISSING
        self.digits = word == _TRUE
        self.is_boolean = word in (_TRUE, _FALSE)
        self.is_infinite = bare in (_INF, _INFINITY)
        self.spelling |= _BOOLEAN * self.is_boolean | _POINTED * self.is_infinite
        return OK if self.is_boolean or self.is_infinite else NOT_A_NUMBER

    @cython.cfunc
    @cython.nogil
    def to_int(self) -> cython.int:
        """The status. If it is OK, the value is in `whole`."""
        value: u64 = self.digits
        exponent: i64 = self.exponent
        most: u64 = cython.cast(u64, INT64_MAX) + self.is_negative
        if self.is_infinite or (self.is_inexact and exponent > 0):
            return OUT_OF_RANGE
        if self.is_inexact:
            return NOT_WHOLE
        while value and exponent < 0:
            if value % 10:
                return NOT_WHOLE
            value, exponent = value // 10, exponent + 1
        while value and exponent > 0:
            if value > most // 10:
                return OUT_OF_RANGE
            value, exponent = value * 10, exponent - 1
        self.whole = 0 - value if self.is_negative else value
        return OK if value <= most else OUT_OF_RANGE

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def to_double(self, is_for_float32: cython.bint) -> cython.double:
        """Rounded as by `float(text)`, or so nearly that it gives the same float32."""
        return (INFINITY if self.is_infinite else self._magnitude(is_for_float32)) * (1 - 2 * self.is_negative)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _magnitude(self, is_for_float32: cython.bint) -> cython.double:
        if not -22 <= self.exponent <= 22:
            return self._read_long_form()
        power: cython.double = _TENS[-self.exponent if self.exponent < 0 else self.exponent]
        value: cython.double = self.digits / power if self.exponent < 0 else self.digits * power
        if not self.digits >> 53:  # both are exact, so the one step rounds rightly
            return value
        # Past 53 bits the result may be a little off, which matters only next to a tie.
        if is_for_float32:
            if cython.cast(cython.float, value * (1 - 1e-15)) == cython.cast(cython.float, value * (1 + 1e-15)):
                return value
        elif LDBL_MANT_DIG >= 64 and not self.is_inexact:
            wide: cython.longdouble = self.digits
            wide = wide / power if self.exponent < 0 else wide * power
            error: cython.longdouble = wide * 2.0**-62
            if cython.cast(cython.double, wide - error) == cython.cast(cython.double, wide + error):
                return cython.cast(cython.double, wide)
        return self._read_long_form()

    @cython.cfunc
    @cython.nogil
    def _read_long_form(self) -> cython.double:
        """By `strtod`, given digits and an exponent alone, so that the locale's decimal mark plays no part."""
        exponent: cython.longlong = self.written_exponent
        size: i64 = 0
        is_fraction: cython.bint = False
        has_more: cython.bint = False
        at: i64
        for at in range(self.digits_start, self.digits_stop):
            byte: u8 = self.data[at]
            is_fraction |= byte == self.decimal
            if not is_digit(byte):
                continue
            exponent -= is_fraction
            if size == _MOST_DIGITS:
                exponent += 1
                has_more |= byte != ord("0")
            elif size or byte != ord("0"):
                self.long_form[size] = byte
                size += 1
        snprintf(self.long_form + size, 32, b"%de%lld", has_more, exponent - 1)
        return strtod(self.long_form, cython.NULL)

    @cython.cfunc
    @cython.nogil
    def traits(self, start: i64, stop: i64) -> cython.int:
        status: cython.int = self.read(start, stop)
        if status != OK:
            return _TEXT if status != MISSING else _EMPTY if start == stop else _MISSING_WORD
        status = self.to_int()
        if status != OK:
            is_code: cython.bint = status == OUT_OF_RANGE and not self.spelling & (_POINTED | _BARE_EXPONENT)
            return self.spelling | _FRACTION | _CODE * is_code
        rounded: cython.float = self.whole
        return self.spelling | _PAST_FLOAT32 * (rounded >= 2.0**63 or cython.cast(i64, rounded) != self.whole)
