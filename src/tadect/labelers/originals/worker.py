"""A long-lived subprocess in another Python, which answers each line of JSON with another."""

import json
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_CHUNK = 1 << 16
_KEPT_OUTPUT = 2000


class WorkerError(Exception):
    """The process died or timed out. The message ends with its last output."""


def foreign_environment() -> dict[str, str]:
    """Return our environment without the variables that would leak our libraries."""
    return {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}


def _stop(process: subprocess.Popen[bytes], tmp_dir: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked copy must leave its parent's worker running
        # The whole group, since the named Python may be a wrapper script.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(tmp_dir, ignore_errors=True)


class Worker:
    """Runs a module of `standalone/`. Replies have their own pipe, where no print can land."""

    def __init__(self, python: Path, module: str, timeout_seconds: float) -> None:
        self._timeout, self._owner, self._output = timeout_seconds, os.getpid(), b""
        request_reader, request_writer = os.pipe()
        reply_reader, reply_writer = os.pipe()
        output_reader, output_writer = os.pipe()
        self._requests, self._replies, self._printed = request_writer, reply_reader, output_reader
        for descriptor in (request_writer, reply_reader, output_reader):
            os.set_blocking(descriptor, False)
            weakref.finalize(self, os.close, descriptor)
        # A crash leaves a dump, with report text in it, in the working directory.
        tmp_dir = tempfile.mkdtemp(prefix="tadect-worker-")
        # A fixed seed, since the tools walk sets, whose order must not vary between runs.
        overrides = {"PYTHONPATH": str(Path(__file__).parent), "PYTHONHASHSEED": "0"}
        try:
            self._process = subprocess.Popen(
                [python.absolute(), "-B", "-u", "-m", f"standalone.{module}", str(reply_writer)],
                stdin=request_reader,
                stdout=output_writer,
                stderr=output_writer,
                pass_fds=[reply_writer],
                cwd=tmp_dir,
                env=foreign_environment() | overrides,
                start_new_session=True,
            )
        except OSError as error:
            shutil.rmtree(tmp_dir)
            raise WorkerError(f"could not be run: {error}") from None
        finally:
            for descriptor in (request_reader, reply_writer, output_writer):
                os.close(descriptor)
        self.stop = weakref.finalize(self, _stop, self._process, tmp_dir, self._owner)

    @property
    def usable(self) -> bool:
        return self.stop.alive and os.getpid() == self._owner

    def ask(self, request: Mapping[str, Any]) -> Any:
        try:
            return json.loads(self._exchange(json.dumps(request).encode() + b"\n"))
        except BaseException:
            # Stop on an interrupt too, or the late reply would be taken for the next request's.
            self.stop()
            raise

    def _exchange(self, request: bytes) -> bytes:
        deadline, reply = time.monotonic() + self._timeout, b""
        with selectors.DefaultSelector() as selector:
            selector.register(self._requests, selectors.EVENT_WRITE)
            selector.register(self._replies, selectors.EVENT_READ)
            selector.register(self._printed, selectors.EVENT_READ)
            while not reply.endswith(b"\n"):
                if (remaining := deadline - time.monotonic()) <= 0:
                    raise self._failure(f"gave no answer in {self._timeout:g} s")
                for key, _ in selector.select(remaining):
                    if key.fd == self._requests:
                        request = self._send(request)
                        if not request:
                            selector.unregister(key.fd)
                    elif key.fd == self._printed:
                        if not self._keep_output():
                            selector.unregister(key.fd)
                    elif chunk := os.read(key.fd, _CHUNK):
                        reply += chunk
                    else:
                        # The pipe closes a moment before the traceback is printed.
                        with suppress(subprocess.TimeoutExpired):
                            self._process.wait(timeout=5)
                        raise self._failure(f"exited with status {self._process.returncode}")
        return reply

    def _send(self, request: bytes) -> bytes:
        """Write what the pipe accepts, and return the rest."""
        try:
            return request[os.write(self._requests, request) :]
        except BrokenPipeError:
            return b""  # the reply pipe will show the death

    def _keep_output(self) -> bool:
        """Buffer the process's latest output, and return whether there was any."""
        try:
            chunk = os.read(self._printed, _CHUNK)
        except BlockingIOError:
            return False
        self._output = (self._output + chunk)[-_KEPT_OUTPUT:]
        return bool(chunk)

    def _failure(self, what: str) -> WorkerError:
        self._keep_output()
        output = self._output.decode(errors="replace").strip()
        return WorkerError(f"{what}. Its last output:\n{output or '(none)'}")
