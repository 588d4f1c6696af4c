"""Hands a script of Snakemake's to `server.py` as Python starts, and ends with its status."""

import json
import os
import socket
import sys
from pathlib import Path

if ".snakemake/scripts/" in (script := sys.orig_argv[-1]):
    job = {"script": script, "folder": str(Path.cwd()), "environment": dict(os.environ)}
    job["path"] = [str(Path(script).parent), *sys.path]
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ["PRELOADING_SOCKET"])
        socket.send_fds(server, [b" "], [0, 1, 2])
        server.sendall(json.dumps(job).encode() + b"\n")
        # A job that crashed sends nothing.
        os._exit(int(server.recv(1) != b"\0"))
