"""A batch whose tokens the survey has read already, so that encoding it needs neither their text nor a search."""

from dataclasses import dataclass, field

import numpy as np

from shardmill.kernels.encode import Values
from shardmill.rows import Rows


@dataclass(frozen=True)
class SurveyedRows(Rows):
    """It needs no slicing, and can't be sliced. Columns that are left with no use hold only nulls."""

    tokens: dict[str, Values] = field(default_factory=dict)  # by feature: the survey's numbers, and later the ids
    numberings: dict[str, str] = field(default_factory=dict)  # by feature: the file that tells what the numbers mean
    cut: dict[str, np.ndarray] = field(default_factory=dict)  # as in `Faults`
