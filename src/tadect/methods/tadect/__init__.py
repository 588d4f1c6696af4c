"""TA-DECT and its variants, which the config lists under `methods`."""
