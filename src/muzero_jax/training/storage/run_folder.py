"""A run on disk: where its parts are, its description, and its lock. See docs/runs.md."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from etils import epath

from muzero_jax.core.errors import UsageError
from muzero_jax.training.config import Config, flatten, from_dict, to_dict
from muzero_jax.training.storage.lease import LAPSES_AFTER, Held, lease

FORMAT = 1
_OBJECT_STORE = "gs://"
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
_DESCRIPTION, _LOCK = "run.json", ".lock"


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: epath.Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> RunFolder:
        if "://" not in str(path):
            return cls(epath.Path(Path(path).expanduser().resolve()))
        if not str(path).startswith(_OBJECT_STORE):
            raise UsageError(f"{path} cannot hold a run. Give a local folder or a gs:// path.")
        import fsspec

        # Otherwise a process never sees what another has written or removed.
        fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
        return cls(epath.Path(path))

    @property
    def has_run(self) -> bool:
        return (self.path / _DESCRIPTION).exists()

    @property
    def checkpoints(self) -> epath.Path:
        return self.path / "checkpoints"

    @property
    def agents(self) -> epath.Path:
        return self.path / "agents"

    @property
    def best(self) -> epath.Path:
        return self.path / "best"

    def describe(self) -> tuple[Config, dict[str, str]]:
        """The run's configuration, and fingerprints of the parts that a script gave it."""
        file = self.path / _DESCRIPTION
        if not self.has_run:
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
        if self.has_run:
            saved, saved_custom = self.describe()
            there = dict(flatten(to_dict(saved) | {"custom": saved_custom}))
            here = dict(flatten(to_dict(config) | {"custom": custom}))
            changes = [
                f"{name} is {there.get(name)!r} there and {here.get(name)!r} here"
                for name in there | here
                if there.get(name) != here.get(name)
                and not (config.offline and name == "replay.steps")  # which its data decided
            ]
            if changes:
                raise UsageError(
                    f"{self.path} holds a different run: {'; '.join(changes[:3])}. "
                    "Repeat its settings to resume it, or choose another folder."
                )
        elif self.path.exists() and (
            not self.path.is_dir() or any(map(self._is_foreign, self.path.iterdir()))
        ):
            raise UsageError(f"{self.path} exists and holds no run. Choose a new or empty folder.")

    @contextlib.contextmanager
    def writing(self, config: Config, custom: dict[str, str]) -> Iterator[None]:
        """Creates the run or reopens it, for one trainer at a time."""
        self.check_fits(config, custom)
        with contextlib.ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(self._lock())
            except filelock.Timeout, Held:
                advice = (
                    f" If it has died, wait {LAPSES_AFTER:.0f} s." if is_remote(self.path) else ""
                )
                raise UsageError(
                    f"Another process is training in {self.path}. "
                    f"Stop it, or choose another folder.{advice}"
                ) from None
            except OSError as error:
                raise UsageError(
                    f"Cannot write to {self.path}: {error.strerror}. Choose another folder."
                ) from None
            if not self.has_run:
                description = {
                    "format": FORMAT,
                    "config": to_dict(config),
                    "custom": custom,
                    "versions": {name: importlib.metadata.version(name) for name in _LIBRARIES},
                }
                self.replace(_DESCRIPTION, json.dumps(description, indent=2) + "\n")
            yield

    def replace(self, name: str, text: str) -> None:
        """A reader sees the old file or the new, never a part."""
        if is_remote(self.path):
            (self.path / name).write_text(text)
        else:
            draft = self.path / f".{name}.draft"
            draft.write_text(text)
            draft.replace(self.path / name)

    def _is_foreign(self, entry: epath.Path) -> bool:
        # An object store lists an empty folder's marker under the folder's own name.
        marker = is_remote(self.path) and entry.name == self.path.name
        return not (marker or entry.name.startswith("."))

    def _lock(self) -> contextlib.AbstractContextManager[Any]:
        if is_remote(self.path):
            return lease(self.path / _LOCK)
        return filelock.FileLock(os.fspath(self.path / _LOCK), blocking=False)


def is_remote(path: epath.Path) -> bool:
    return str(path).startswith(_OBJECT_STORE)
