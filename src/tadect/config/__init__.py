"""Typed settings. `run` is what one training depends on; `workflow` is the whole config file."""
