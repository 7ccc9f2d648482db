"""The spec: its keys (`model`), their checks, and its text."""
