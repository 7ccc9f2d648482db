"""Operators on the stream of rows."""
