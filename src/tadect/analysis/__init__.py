"""Analyses that need only stored predictions. Nothing here imports torch."""
