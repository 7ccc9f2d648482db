"""Where programs import the readers' warning from."""

from shardmill.reading.form import MissingValueWarning

__all__ = ["MissingValueWarning"]
