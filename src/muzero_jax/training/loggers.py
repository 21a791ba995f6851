"""Where lines of metrics go, besides the run's own file."""

import os
from collections.abc import Callable
from typing import Any

Logger = Callable[[dict[str, Any]], None]


class TensorBoard:
    """Writes each figure against `env_steps`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder, self._writer = os.fspath(folder), None

    def __call__(self, line: dict[str, Any]) -> None:
        from tensorboardX import SummaryWriter

        # Opened late, so that only the process that logs makes a file.
        # TensorBoard then drops what a killed run logged from this step on.
        writer = self._writer or SummaryWriter(self._folder, purge_step=line["env_steps"])
        self._writer = writer
        for name, value in line.items():
            writer.add_scalar(name, value, line["env_steps"])
        writer.flush()
