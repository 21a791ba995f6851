"""Lines in and lines out, with a search in the background."""

import contextlib
import importlib.metadata
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO

NAME, VERSION = "muzero-jax", importlib.metadata.version("muzero-jax")
LONGEST_LINE = 2**18  # a game of 10,000 moves takes a fifth of it
TOO_LONG = "line_too_long"


class Console:
    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None

    def lines(self) -> Iterator[str]:
        """An overlong line becomes a command that no protocol knows."""
        while line := self._source.readline(LONGEST_LINE):
            if len(line) < LONGEST_LINE:
                yield line.decode("utf-8-sig", "replace")
                continue
            while line and not line.endswith(b"\n"):
                line = self._source.readline(LONGEST_LINE)
            yield TOO_LONG

    def say(self, *lines: str) -> None:
        # A GUI that has gone away also ends our input.
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._sink.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
            self._sink.flush()

    def in_background(self, work: Callable[[], None]) -> None:
        self._worker = threading.Thread(target=work)
        self._worker.start()

    def wait(self, seconds: float | None = None) -> None:
        """For the background work, if there is any."""
        if self._worker is not None:
            self._worker.join(seconds)
