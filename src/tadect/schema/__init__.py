"""Concepts, regions, tuples and stored formats. This package imports no other part of tadect."""
