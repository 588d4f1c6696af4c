"""The papers' tables and figures, each a function of stored predictions in its own module."""
