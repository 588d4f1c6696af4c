"""Exports a run as a folder for the Hugging Face hub. Nothing here uploads anything."""
