"""Another program, spoken to line by line, and never waited for without a limit."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from collections.abc import Iterator
from typing import IO

from muzero_jax.core.errors import UsageError

_DEBIAN_GAMES = "/usr/games"  # often not on the PATH
_LONGEST_LINE = 2**20


class Fault(Exception):
    """The engine did not keep to its protocol. The message completes "The engine ..."."""


class Silence(Fault):
    """It hung or died, which costs time, and is likely to happen again."""


def find_program(name: str) -> str:
    name = os.path.expanduser(name)
    if not (path := shutil.which(name) or shutil.which(name, path=_DEBIAN_GAMES)):
        raise UsageError(f"There is no program {name!r} to run. Install it, or give its path.")
    return path


class Process:
    def __init__(self, command: list[str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a group of its own, so that a wrapper script's children end with it.
            self._child = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise Silence(f"could not start: {error.strerror}") from None
        assert self._child.stdin and self._child.stdout  # noqa: PT018
        self._to, self._from = self._child.stdin.fileno(), self._child.stdout.fileno()
        os.set_blocking(self._to, False)
        self._unread = b""
        self._kill = weakref.finalize(self, _kill, self._child, self._errors)

    def ask(self, text: str, seconds: float) -> Iterator[str]:
        """Sends lines, and yields those that come back until the caller has its answer."""
        deadline, unsent = time.monotonic() + seconds, f"{text}\n".encode()
        while True:
            while not unsent and b"\n" in self._unread:
                line, _, self._unread = self._unread.partition(b"\n")
                yield line.decode(errors="replace").strip()
            if len(self._unread) > _LONGEST_LINE:
                raise Fault("wrote a line of over a megabyte")
            if (left := deadline - time.monotonic()) <= 0:
                asked = text.splitlines()[-1][:40]
                raise Silence(f"did not answer {asked!r} within {seconds:g} seconds")
            waiting = select.poll()
            waiting.register(self._from, select.POLLIN)
            if unsent:
                waiting.register(self._to, select.POLLOUT)
            ready = dict(waiting.poll(1000 * left))
            if self._to in ready:
                try:
                    unsent = unsent[os.write(self._to, unsent) :]
                except BrokenPipeError:
                    raise self._death() from None
            if self._from in ready:
                if not (more := os.read(self._from, 2**16)):
                    raise self._death()
                self._unread += more

    def close(self, politely: bool) -> None:
        if politely and self._kill.alive:
            with contextlib.suppress(Fault):
                for _ in self.ask("quit", 1.0):
                    pass
        self._kill()

    def _death(self) -> Silence:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(1.0)
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 200, 0))
        last_words = self._errors.read().decode(errors="replace").strip().splitlines()[-1:]
        status = self._child.returncode
        how = "closed its output" if status is None else f"exited with status {status}"
        return Silence(", saying ".join([how, *map(repr, last_words)]))


def _kill(child: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    with child, errors:  # closes the pipes, and waits
        pass
