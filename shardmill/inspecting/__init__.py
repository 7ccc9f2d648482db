"""What `head` and `verify` do with a dataset, or with TFRecord files from any tool."""
