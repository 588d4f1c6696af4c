"""Runs Snakemake, and each of its scripts, in a fork of one process that has the libraries loaded.

A smoke job spends ten seconds importing torch and `transformers`, and a second on its work. No
module of `tadect` is preloaded, so a job still runs the package that its own path names.
"""

import gc
import json
import os
import runpy
import socket
import socketserver
import sys
import traceback
from importlib import import_module
from pathlib import Path

LIBRARIES = (
    *("matplotlib.figure", "nibabel", "pandas", "peft", "pyarrow.parquet", "pydantic", "pydicom"),
    *("scipy.stats", "seaborn", "sklearn.metrics", "snakemake.cli", "snakemake.script", "timm"),
    *("torch._dynamo", "transformers.models.auto.tokenization_auto"),
)


def refuse_network(event, arguments):
    """Only the download rules may use it. It ends the job, since libraries swallow exceptions."""
    is_lookup = event == "socket.getaddrinfo"
    if is_lookup or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        traceback.print_stack()
        os._exit(1)


class Job(socketserver.StreamRequestHandler):
    def handle(self):
        for number, stream in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(stream, number)
        job = json.loads(self.rfile.readline())
        os.chdir(job["folder"])
        os.environ.clear()
        os.environ.update(job["environment"])
        sys.path[:], sys.argv[:] = job["path"], job["arguments"]
        if sys.argv[0] != "snakemake" and ".fetch_" not in Path(sys.argv[0]).name:
            sys.addaudithook(refuse_network)
        status = 0
        try:
            run = runpy.run_module if sys.argv[0] == "snakemake" else runpy.run_path
            run(sys.argv[0], run_name="__main__")
        except SystemExit as stop:
            status = int(bool(stop.code))
        except Exception:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        self.wfile.write(bytes([status]))


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


if __name__ == "__main__":
    with Server(sys.argv[1], Job) as server:
        print("listening", flush=True)
        gc.disable()
        for library in LIBRARIES:
            import_module(library)
        gc.freeze()
        server.serve_forever()
