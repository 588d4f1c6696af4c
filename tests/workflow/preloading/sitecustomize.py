"""Hands Snakemake or its script to `server.py` as Python starts, and ends with its status."""

import json
import os
import socket
import sys
from pathlib import Path

is_snakemake = sys.orig_argv[1:3] == ["-m", "snakemake"]
if is_snakemake or ".snakemake/scripts/" in sys.orig_argv[-1]:
    arguments = sys.orig_argv[2:] if is_snakemake else sys.orig_argv[-1:]
    job = {"arguments": arguments, "folder": str(Path.cwd()), "environment": dict(os.environ)}
    job["path"] = [str(Path(arguments[0]).absolute().parent), *sys.path]
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ["PRELOADING_SOCKET"])
        socket.send_fds(server, [b" "], [0, 1, 2])
        server.sendall(json.dumps(job).encode() + b"\n")
        # A job that crashed sends nothing.
        os._exit(int(server.recv(1) != b"\0"))
