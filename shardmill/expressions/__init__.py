"""The SQL expressions of `derive` and `where`. DuckDB is imported only once a spec has one."""
