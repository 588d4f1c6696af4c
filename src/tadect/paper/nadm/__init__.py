"""NADM's tables and figures, and the table of text metrics for both papers."""
