"""A helper process for native code that may crash or hang, with arrays in shared memory.

The helper's side of the protocol is in rpc.py.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from edge_app.core.errors import WatchError
from edge_app.core.rpc import PICKLE_PROTOCOL, SHARED_BYTES, get_arrays, put_arrays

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
        with ExitStack() as ours, ExitStack() as theirs:
            self._log = ours.enter_context(open(_anonymous_file(), "a+b", buffering=0))
            fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
            # Pipes wake the other side less often than a socket does.
            requests, self._requests = _pipe(theirs, ours)
            self._replies, replies = _pipe(ours, theirs)
            lifeline, _ = _pipe(theirs, ours)
            memory = theirs.enter_context(open(_anonymous_file(), "r+b", buffering=0))
            memory.truncate(SHARED_BYTES)  # Pages that are never touched cost nothing.
            self._memory = mmap.mmap(memory.fileno(), SHARED_BYTES)
            passed = [file.fileno() for file in (requests, replies, memory)]
            self._process = subprocess.Popen(
                [*command, *map(str, passed)],
                stdin=lifeline,
                stdout=self._log,
                stderr=self._log,
                pass_fds=passed,
                env={**os.environ, **(environment or {})},
                start_new_session=True,  # Ctrl-C is for the app, which stops things in order.
            )
            _kill_on_hang_up(lifeline.fileno(), self._process.pid)
            self._files = ours.pop_all()
        self._answers = select.poll()
        self._answers.register(self._replies, select.POLLIN)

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
        request = method, options, put_arrays(self._memory, arrays)
        try:
            pickle.dump(request, self._requests, PICKLE_PROTOCOL)
            if not self._answers.poll(timeout_seconds * 1000):
                self.kill()
                raise ChildError(f"gave no answer for {timeout_seconds:.0f} s", self._tail())
            refusal, value, layout = pickle.load(self._replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ChildError(self._how_it_ended(), self._tail()) from None
        if refusal:
            raise ChildError(refusal, self._tail())
        self._log.truncate(0)
        return value, [array.copy() for array in get_arrays(self._memory, layout)]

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
        self._files.close()
        with suppress(BufferError):  # Another thread is still copying; it is freed afterwards.
            self._memory.close()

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
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return Child([sys.executable, "-m", name], {"PYTHONPATH": os.pathsep.join(filter(None, paths))})


def _pipe(readers: ExitStack, writers: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    """Its two ends, each of which closes with its own stack."""
    read_fd, write_fd = os.pipe()
    return readers.enter_context(open(read_fd, "rb")), writers.enter_context(
        open(write_fd, "wb", 0)
    )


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
