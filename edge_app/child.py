"""A helper process for native code that may crash or hang, with arrays in shared memory.

The helper's side of the protocol is `serve` in runtime/lite_worker.py.
"""

from __future__ import annotations

import fcntl
import json
import mmap
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edge_app.errors import WatchError
from edge_app.runtime.lite_worker import SHARED_BYTES, get_arrays, put_arrays

LOG_TAIL_BYTES = 1 << 16


class ChildError(WatchError):
    """The helper refused a request, died or stopped answering. `log` is what it last printed."""

    def __init__(self, message: str, log: str) -> None:
        super().__init__(message)
        self.log = log


class Child:
    """Starts `command` and sends it requests, one at a time. It dies when this process does."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str] | None = None
    ) -> None:
        self._log = open(_anonymous_file(), "a+b", buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        self._link, far_end = socket.socketpair()
        self._answers = select.poll()
        self._answers.register(self._link, select.POLLIN)
        memory_fd = _anonymous_file()
        lifeline, self._lifeline = os.pipe()
        try:
            os.ftruncate(memory_fd, SHARED_BYTES)  # Pages that are never touched cost nothing.
            self._memory = mmap.mmap(memory_fd, SHARED_BYTES)
            self._process = subprocess.Popen(
                [*command, str(far_end.fileno()), str(memory_fd)],
                stdin=lifeline,
                stdout=self._log,
                stderr=self._log,
                pass_fds=(far_end.fileno(), memory_fd),
                env={**os.environ, **(environment or {})},
                start_new_session=True,  # Ctrl-C is for the app, which stops things in order.
            )
            _kill_on_hang_up(lifeline, self._process.pid)
        except OSError:
            os.close(self._lifeline)
            raise
        finally:
            far_end.close()
            os.close(memory_fd)
            os.close(lifeline)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self, method: str, *arrays: NDArray[Any], timeout_seconds: float, **options: Any
    ) -> tuple[Any, list[NDArray[Any]]]:
        """Run one of the helper's methods, and give its value and copies of its arrays."""
        if self._log.closed:
            raise ChildError("was closed", "")
        request = {"method": method, "options": options, "arrays": put_arrays(self._memory, arrays)}
        line = b""
        try:
            self._link.sendall(json.dumps(request).encode() + b"\n")
            while not line.endswith(b"\n"):
                if not self._answers.poll(timeout_seconds * 1000):
                    self.kill()
                    raise ChildError(f"gave no answer for {timeout_seconds:.0f} s", self._tail())
                if not (piece := self._link.recv(4096)):
                    raise EOFError
                line += piece
        except (OSError, EOFError):
            raise ChildError(self._how_it_ended(), self._tail()) from None
        reply = json.loads(line.decode())
        if "error" in reply:
            raise ChildError(reply["error"], self._tail())
        self._log.truncate(0)
        return reply["value"], [array.copy() for array in get_arrays(self._memory, reply["arrays"])]

    def kill(self) -> None:
        """End the helper and what it started. That ends a call that another thread waits on."""
        if self._process.returncode is None:  # Once it is reaped, its number may be another's.
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        if self._log.closed:
            return
        self.kill()
        self._link.close()
        self._log.close()
        with suppress(BufferError):  # Another thread is still copying; it is freed afterwards.
            self._memory.close()
        os.close(self._lifeline)

    def _how_it_ended(self) -> str:
        try:
            status = self._process.wait(2)
        except subprocess.TimeoutExpired:
            return "closed its connection"
        return (
            f"died of {signal.Signals(-status).name}"
            if status < 0
            else f"exited with status {status}"
        )

    def _tail(self) -> str:
        if self._log.closed:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), LOG_TAIL_BYTES, max(size - LOG_TAIL_BYTES, 0)).decode(
            errors="replace"
        )


def python_module(name: str) -> Child:
    """A helper that runs one of this package's modules, under this interpreter."""
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    return Child([sys.executable, "-m", name], {"PYTHONPATH": os.pathsep.join(filter(None, paths))})


def _anonymous_file() -> int:
    """In memory where it can be, since one that changes at every frame would wear an SD card."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("aipro-watch")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _kill_on_hang_up(read_end: int, pid: int) -> None:
    """Have Linux send SIGKILL to the group that `pid` leads, once the pipe's other end closes.

    That reaches a helper stuck in native code. PR_SET_PDEATHSIG would too, but it fires when the
    thread that started the helper ends, not the process.
    """
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -pid)
        fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
