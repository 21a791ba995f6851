"""A run on disk: its description, its metrics and its checkpoints. See docs/runs.md."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from muzero_jax.core.errors import UsageError
from muzero_jax.training.config import Config, flatten, from_dict, to_dict

FORMAT = 1
_KEPT_CHECKPOINTS = 2
_LIBRARIES = (
    "muzero-jax",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "mctx",
    "pgx",
    "envpool",
    "orbax-checkpoint",
    "numpy",
)
_DESCRIPTION, _METRICS, _LOCK = "run.json", "metrics.jsonl", ".lock"


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "RunFolder":
        if "://" in str(path):
            raise UsageError(f"{path} is not a local path. Run folders must be on a local disk.")
        return cls(Path(path).expanduser().resolve())

    def describe(self) -> tuple[Config, dict[str, str]]:
        """The run's configuration, and fingerprints of the parts that a script gave it."""
        file = self.path / _DESCRIPTION
        if not file.is_file():
            raise UsageError(f"{self.path} holds no run. Give the folder that `train --out` made.")
        try:
            saved = json.loads(file.read_bytes())
            if saved["format"] != FORMAT:
                raise UsageError(
                    f"its format is {saved['format']}, not {FORMAT}. Upgrade muzero-jax."
                )
            return from_dict(saved["config"]), dict(saved["custom"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"Cannot read {file}: {error}") from None

    def check_fits(self, config: Config, custom: dict[str, str]) -> None:
        """Refuses a folder that holds anything but this same run."""
        if (self.path / _DESCRIPTION).exists():
            saved, saved_custom = self.describe()
            there = dict(flatten(to_dict(saved) | {"custom": saved_custom}))
            here = dict(flatten(to_dict(config) | {"custom": custom}))
            changes = [
                f"{name} is {there.get(name)!r} there and {here.get(name)!r} here"
                for name in there | here
                if there.get(name) != here.get(name)
            ]
            if changes:
                raise UsageError(
                    f"{self.path} holds a different run: {'; '.join(changes[:3])}. "
                    "Repeat its settings to resume it, or choose another folder."
                )
        elif self.path.exists() and (
            not self.path.is_dir() or any(map(_is_foreign, self.path.iterdir()))
        ):
            raise UsageError(f"{self.path} exists and holds no run. Choose a new or empty folder.")

    @contextlib.contextmanager
    def writing(self, config: Config, custom: dict[str, str]) -> Iterator[None]:
        """Creates the run or reopens it, for one trainer at a time."""
        self.check_fits(config, custom)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(
                f"Another process is training in {self.path}. Stop it, or choose another folder."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another folder."
            ) from None
        with lock:
            if not (self.path / _DESCRIPTION).exists():
                description = {
                    "format": FORMAT,
                    "config": to_dict(config),
                    "custom": custom,
                    "versions": {name: importlib.metadata.version(name) for name in _LIBRARIES},
                }
                self._replace(_DESCRIPTION, json.dumps(description, indent=2) + "\n")
            yield

    def metrics(self) -> list[dict[str, Any]]:
        file = self.path / _METRICS
        # What follows the last newline is a line that a killed process did not finish.
        lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        try:
            return [json.loads(line) for line in lines if line.strip()]
        except ValueError as error:
            raise UsageError(f"{file} has a damaged line ({error}). Remove that line.") from None

    def log(self, line: dict[str, Any]) -> None:
        with (self.path / _METRICS).open("a") as file:
            file.write(json.dumps(line) + "\n")

    def rewind_metrics(self, iteration: int) -> None:
        """Drops the lines of iterations that a resumed run is about to repeat."""
        kept = [line for line in self.metrics() if line["iteration"] <= iteration]
        self._replace(_METRICS, "".join(json.dumps(line) + "\n" for line in kept))

    def checkpoints(self) -> list[int]:
        # orbax writes under a longer name, and renames when it is done.
        return sorted(
            int(folder.name)
            for folder in self.path.glob("checkpoints/*")
            if folder.name.isdecimal()
        )

    def save(self, iteration: int, parts: dict[str, Any]) -> None:
        from orbax.checkpoint import v1 as ocp  # slow to import

        for unfinished in self.path.glob("checkpoints/*.orbax-checkpoint-tmp*"):
            shutil.rmtree(unfinished)
        ocp.save_checkpointables(self._checkpoint(iteration), parts)
        for old in self.checkpoints()[:-_KEPT_CHECKPOINTS]:
            shutil.rmtree(self._checkpoint(old))

    def restore(self, iteration: int, shapes: dict[str, Any]) -> dict[str, Any]:
        """The named parts of a checkpoint, on the default device but for NumPy's arrays."""
        import jax
        import numpy as np
        from orbax.checkpoint import v1 as ocp

        here = jax.device_put(0).sharding
        wanted = jax.tree.map(
            lambda x: (
                x
                if isinstance(x, np.ndarray)
                else jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=here)
            ),
            shapes,
        )
        path = self._checkpoint(iteration)
        try:
            return ocp.load_checkpointables(path, wanted)
        except Exception as error:  # orbax and tensorstore report damage through many types
            raise UsageError(
                f"Cannot read the checkpoint {path} ({str(error)[:200]}). "
                "If it is damaged, move it away to use the one before."
            ) from error

    def _checkpoint(self, iteration: int) -> Path:
        return self.path / "checkpoints" / str(iteration)

    def _replace(self, name: str, text: str) -> None:
        draft = self.path / f".{name}.draft"
        draft.write_text(text)
        draft.replace(self.path / name)


def _is_foreign(entry: Path) -> bool:
    return not entry.name.startswith(".")
