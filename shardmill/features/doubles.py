"""Floats of 64 bits, as operators take them. No feature is stored so."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardmill.features.cells import Cells
from shardmill.features.numbers import Float
from shardmill.kernels.encode import Values


class Double(Float):
    def read(self, cells: Cells) -> Values:
        values = super().read(cells)
        exact = cells.values
        if cells.is_text:
            exact = pc.if_else(pa.array(np.isnan(values.data)), pa.scalar(None, exact.type), exact)
        try:
            data = exact.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            data = values.data.astype(np.float64)
        return Values(data, values.offsets, values.present)
