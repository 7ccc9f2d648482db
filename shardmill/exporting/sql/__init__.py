"""DuckDB's expressions as TensorFlow's ops, with the same results, NULLs and failures."""
