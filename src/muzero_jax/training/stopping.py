"""When a run stops. None of it changes what an iteration does."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Iterator

from muzero_jax.core.errors import UsageError


@dataclasses.dataclass
class Stopping:
    iterations: float
    seconds: float
    started: float  # by `time.monotonic`
    interrupted: bool = False  # this process has had a signal, or a logger's error
    stopped: bool = False  # all have agreed to stop for one

    @classmethod
    def of(
        cls, iterations: int | None, minutes: float | None, schedule: int, started: float | None
    ) -> Stopping:
        if iterations is not None and iterations < 1:
            raise UsageError(f"iterations must be at least 1, not {iterations}.")
        if minutes is not None and not 0 < minutes < math.inf:
            raise UsageError(f"minutes must be a positive number, not {minutes}.")
        total = iterations or (math.inf if minutes else schedule)
        return cls(
            total, 60 * (minutes or math.inf), time.monotonic() if started is None else started
        )

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def has_time_for(self, seconds: float) -> bool:
        return not self.interrupted and self.elapsed + seconds < self.seconds

    def share_done(self, iteration: int) -> float:
        return max(iteration / self.iterations, self.elapsed / self.seconds)

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM lets the iteration finish and be saved; a second does not."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        handlers = {
            number: signal.getsignal(number)
            for number in (signal.SIGINT, signal.SIGTERM)
            if in_main_thread
        }

        def restore() -> None:
            for number, handler in handlers.items():
                signal.signal(number, handler)

        def interrupt(*_: object) -> None:
            self.interrupted = True
            restore()

        for number in handlers:
            signal.signal(number, interrupt)
        try:
            yield
        finally:
            restore()
