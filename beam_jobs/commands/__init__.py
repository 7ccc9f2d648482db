"""The subcommands of `shardmill`, a module each, and the flags that they share."""
