"""Functions from arrays or strings to numbers, and the bootstrap."""
