"""Many rows, one example. Each row's values are encoded once, the rows are sorted, and windows are cut from them."""
