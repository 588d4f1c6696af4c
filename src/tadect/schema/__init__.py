"""Concepts, regions, tuples and stored formats. Imports nothing else of ours."""
