"""How tables and figures are written, whichever paper they belong to."""
