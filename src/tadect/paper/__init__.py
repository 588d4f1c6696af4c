"""One file for each table and figure: a function of stored predictions."""
