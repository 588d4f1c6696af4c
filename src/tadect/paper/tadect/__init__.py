"""TA-DECT's tables and figures, and those that we add to them."""
