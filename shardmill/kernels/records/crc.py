"""CRC-32C, the checksum of TFRecord frames, shards and inputs."""

from typing import Any

import cython
import numpy as np

from shardmill.kernels.strings import Strings

if not cython.compiled:
    from shardmill.kernels.inline.crc import extend_crc32c
    from shardmill.kernels.inline.types import Bytes, Int64s, MutableInt64s, i64, u32


def crc32c(data: Any, previous: u32 = 0) -> int:
    """The checksum of bytes-like `data`, continuing from that of what came before it."""
    view: Bytes = np.frombuffer(data, np.uint8)
    with cython.nogil:
        crc: u32 = extend_crc32c(previous, view, 0, len(view))
    return crc


def crc32c_of_each(strings: Strings) -> np.ndarray:
    found = np.empty(len(strings), np.int64)
    out: MutableInt64s = found
    data: Bytes = strings.data
    offsets: Int64s = strings.offsets
    index: i64
    with cython.nogil:
        for index in range(len(out)):
            out[index] = extend_crc32c(0, data, offsets[index], offsets[index + 1])
    return found


def join_crc32c(first: u32, second: u32, second_size: i64) -> int:
    """The checksum of two runs of bytes, one after the other: the first's times x^(8 * size), plus the second's."""
    power: u32 = 1 << 23  # x^8
    while second_size > 0:
        if second_size & 1:
            first = _multiply(first, power)
        power = _multiply(power, power)
        second_size >>= 1
    return first ^ second


def crc_text(crc: int) -> str:
    """A checksum as the manifest spells it."""
    return f"{crc:08x}"


@cython.cfunc
def _multiply(first: u32, second: u32) -> u32:
    """Polynomials modulo Castagnoli's, each with x^0 in its top bit."""
    product: u32 = 0
    while first:
        if first >> 31:
            product ^= second
        first <<= 1
        second = second >> 1 ^ (second & 1) * cython.cast(u32, 0x82F63B78)
    return product
