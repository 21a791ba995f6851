"""A run's `metrics.jsonl`."""

import json
import time
from typing import Any

from muzero_jax.core.errors import UsageError
from muzero_jax.training.storage.run_folder import RunFolder, is_remote

_NAME = "metrics.jsonl"
_SECONDS_BETWEEN_UPLOADS = 30


class Metrics:
    """Every process keeps the lines, and one of them writes."""

    def __init__(self, folder: RunFolder, iteration: int, writes: bool) -> None:
        """Leaves out the lines after `iteration`, which a resumed run is about to repeat."""
        self._folder, self._writes = folder, writes
        self.lines = [line for line in read_metrics(folder) if line["iteration"] <= iteration]
        self._written = time.monotonic()

    def log(self, line: dict[str, Any]) -> None:
        self.lines.append(line)
        if is_remote(self._folder.path):
            # An object store cannot append, and takes about one write a second.
            if time.monotonic() - self._written > _SECONDS_BETWEEN_UPLOADS:
                self.rewrite()
        elif self._writes:
            with (self._folder.path / _NAME).open("a") as file:
                file.write(json.dumps(line) + "\n")

    def flush(self) -> None:
        """Call it before a checkpoint, so that none is ahead of the file."""
        if is_remote(self._folder.path):
            self.rewrite()

    def rewrite(self) -> None:
        self._written = time.monotonic()
        if self._writes:
            self._folder.replace(_NAME, "".join(json.dumps(line) + "\n" for line in self.lines))


def read_metrics(folder: RunFolder) -> list[dict[str, Any]]:
    file = folder.path / _NAME
    # What follows the last newline is a line that a killed process did not finish.
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    try:
        return [json.loads(line) for line in lines if line.strip()]
    except ValueError as error:
        raise UsageError(f"{file} has a damaged line ({error}). Remove that line.") from None
