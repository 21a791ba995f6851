"""Shows a run's progress on standard error."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from muzero_jax.training.loggers import Logger
from muzero_jax.training.stopping import Stopping

_SECONDS_BETWEEN_LINES = 10
_SHOWN = ("loss", "episode_length", "train_return", "eval_return", "eval_elo")


@contextlib.contextmanager
def progress(title: str, stopping: Stopping, quiet: bool) -> Iterator[Logger]:
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
    console.print(f"{title}. Compiling takes a moment.")
    columns = (BarColumn(), TextColumn("{task.percentage:3.0f}%"), TimeElapsedColumn())
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=1,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=1)
    printed = -float("inf")

    def show(line: dict[str, Any]) -> None:
        nonlocal printed
        done = stopping.share_done(line["iteration"])
        bar.update(task, completed=done)
        if (
            done >= 1
            or "eval_return" in line
            or time.monotonic() - printed >= _SECONDS_BETWEEN_LINES
        ):
            printed = time.monotonic()
            figures = "  ".join(f"{name} {line[name]:.3g}" for name in _SHOWN if name in line)
            console.print(
                f"iteration {line['iteration']}  steps {line['env_steps']:,}  "
                f"{line['seconds']:.0f} s  {figures}"
            )

    with bar:
        yield show
