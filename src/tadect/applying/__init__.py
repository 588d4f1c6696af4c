"""The package on a user's own files, outside the workflow: scoring, and predicting."""
