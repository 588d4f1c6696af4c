"""One module for each kind of method. Only this package knows which kind a method is.

Parsing the Snakefile imports the kinds, so each imports its model only when it needs it.
"""
