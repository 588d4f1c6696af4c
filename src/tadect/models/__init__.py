"""Plain modules, with shapes in their docstrings, and their checkpoints."""
