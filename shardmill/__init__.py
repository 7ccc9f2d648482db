"""Shardmill's plain functions: specs, formats, features, TFRecord bytes, and reading datasets back."""

from typing import TYPE_CHECKING, Any

from shardmill.errors import DataError, ShardmillError, UsageError, UserCodeWarning

if TYPE_CHECKING:
    from shardmill.dataset import Dataset

__all__ = ["DataError", "Dataset", "ShardmillError", "UsageError", "UserCodeWarning"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `shardmill --help` loads neither NumPy nor Arrow.
    if name == "Dataset":
        from shardmill.dataset import Dataset

        return Dataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
