"""The commands. Each module has a `run` that takes the parsed options."""
