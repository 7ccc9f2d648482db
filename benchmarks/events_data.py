"""Write the input of the `windows` part: generated events, of which one user has a tenth."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pacsv

ROWS, FILES = 20_000_000, 8
WINDOW = 50  # as in workloads/events.yaml
BUSY_USER = 77
_ROWS_PER_USER, _ITEMS = 200, 50_000
_YEAR_START, _YEAR_SECONDS = 1_767_225_600, 365 * 86_400


def events(folder: Path, rows: int) -> None:
    """CSV files of `user`, `ts` and `item`, in no order. A user's times may tie, and a few items are common."""
    names = pc.binary_join_element_wise("item", pa.array(np.arange(_ITEMS)).cast(pa.string()), "")
    for number, count in enumerate(np.diff(np.linspace(0, rows, FILES + 1, dtype=np.int64))):
        rng = np.random.default_rng(number)
        others = rng.integers(BUSY_USER + 1, BUSY_USER + 2 + rows // _ROWS_PER_USER, count)
        columns = {
            "user": np.where(np.arange(count) % 10 == 0, BUSY_USER, others),
            "ts": _YEAR_START + rng.integers(0, _YEAR_SECONDS, count),
            "item": names.take((_ITEMS ** rng.random(count)).astype(np.int64) - 1),
        }
        options = pacsv.WriteOptions(quoting_style="none")
        pacsv.write_csv(pa.table(columns), folder / f"events_{number}.csv", options)


def rows_by_user(folder: Path) -> np.ndarray:
    """How many events each user has, in the users' order."""
    users = [pacsv.read_csv(path)["user"].to_numpy() for path in folder.glob("*.csv")]
    return np.unique(np.concatenate(users), return_counts=True)[1]
