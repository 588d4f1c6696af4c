"""Everything that needs only stored predictions. Nothing here imports torch."""
