"""Deflate that takes its matches from the structure of framed Examples."""

from typing import Any

import numpy as np

from shardmill.kernels.native import kernel

_deflate = kernel("deflate_examples", 3)

MOST_BYTES = 2**32 - 1


def deflate_examples(frames: Any) -> np.ndarray:
    """Raw deflate data that ends on a byte and has no last block, so that more can follow."""
    if len(frames) > MOST_BYTES:
        raise ValueError(f"{len(frames):,} bytes are too many for one block.")
    out = np.empty(2 * len(frames) + 256, np.uint8)
    return out[: _deflate(frames, len(frames), out)]
