"""The cases of `tadect bench`. Each is a module with `declare` and `measure`.

The command imports all of them to list them, so each imports what it measures inside `measure`.
One that sets `READS_CONFIG` is given `--configfile`.
"""
