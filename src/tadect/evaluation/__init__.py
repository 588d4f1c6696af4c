"""Predictions and their scores. What reads only stored files imports no torch."""
