"""Metrics as functions of arrays or strings, and the bootstrap."""
