"""The TA-DECT model (section 3.4)."""
