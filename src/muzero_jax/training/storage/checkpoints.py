"""Numbered checkpoints in a folder: written in the background, checked when read, and pruned."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from jax.sharding import NamedSharding

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree
from muzero_jax.training.hardware.devices import WHOLE, Devices
from muzero_jax.training.hardware.memory import size_of
from muzero_jax.training.storage.run_folder import is_remote

Parts = dict[str, PyTree]

_COMMITTED = "commit_success.txt"  # orbax writes it last, as an object store cannot rename
# Failures that say nothing against the checkpoint.
_PASSING_ERRORS = (MemoryError, PermissionError, ConnectionError, TimeoutError)
_PASSING_CODES = re.compile("UNAVAILABLE|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED|PERMISSION_DENIED")
_WORTH_COMPILING = 2**28  # bytes that the host sums sooner than a device's sum is compiled
_log = logging.getLogger("muzero_jax")


class Damaged(UsageError):
    """No checkpoint can be read."""


@dataclasses.dataclass
class Shelf:
    """Every process of a run makes the same calls."""

    path: epath.Path
    devices: Devices
    kept: int = 2
    spread: bool = False  # keep them evenly spread, and not the newest
    _saving: Future[None] | None = None

    def numbers(self) -> list[int]:
        return sorted(int(x.name) for x in self._entries() if _is_whole(x))

    def save(self, number: int, parts: Parts) -> None:
        """Returns once the arrays are copied, after which they may be donated."""
        from orbax.checkpoint import v1 as ocp  # slow to import

        self.wait()
        sealed = {
            name: {"tree": x, "checksum": self.devices.everywhere(np.uint32(_checksum(x)))}
            for name, x in parts.items()
        }
        with self._explaining(number):
            response = ocp.save_checkpointables_async(self.path / str(number), sealed)

        def finish() -> None:
            with self._explaining(number):
                response.result()
            if self.devices.leads:
                others = [other for other in self.numbers() if other != number]
                while len(others) >= self.kept:
                    old = others.pop(_most_crowded([*others, number]) if self.spread else 0)
                    self._remove(self.path / str(old))

        worker = ThreadPoolExecutor(1)
        self._saving = worker.submit(finish)
        worker.shutdown(wait=False)

    def wait(self, blocking: bool = True) -> None:
        """Raises the error of a save that has failed."""
        if self._saving is not None and (blocking or self._saving.done()):
            saving, self._saving = self._saving, None
            saving.result()

    def restore(self, shapes: Parts, only: int | None = None) -> tuple[int, Parts]:
        """The newest checkpoint that every process can read. `shapes` say where each array goes."""
        problems: list[str] = []
        for number in reversed(self.numbers()) if only is None else [only]:
            path = self.path / str(number)
            with self.devices.together():
                loaded, problem = _read(path, shapes)
            if np.asarray(self.devices.highest(bool(problem)))[0]:
                problem = problem or "another process cannot"
            elif any(x["checksum"].item() != _checksum(x["tree"]) for x in loaded.values()):
                problem = "it is not as it was saved"
            else:
                for earlier in problems:
                    _log.warning(f"{earlier} Using checkpoint {number}.")
                return number, {name: part["tree"] for name, part in loaded.items()}
            problems.append(f"Cannot read the checkpoint {path} ({problem}).")
        raise Damaged(" ".join(problems) or f"{self.path} has no checkpoint yet. Train it first.")

    def tidy(self, readable: float) -> None:
        """Removes what killed saves left, and sets aside checkpoints after the `readable` one."""
        for entry in self._entries():
            if _is_whole(entry):
                if int(entry.name) > readable:
                    copies = len(list(self.path.glob(f"{entry.name}.damaged*")))
                    entry.rename(self.path / f"{entry.name}.damaged{copies or ''}")
            elif entry.name.isdecimal() or ".orbax-checkpoint-tmp" in entry.name:
                entry.rmtree()

    def discard_after(self, number: int) -> None:
        for later in self.numbers():
            if later > number:
                self._remove(self.path / str(later))

    def _entries(self) -> list[epath.Path]:
        return list(self.path.iterdir()) if self.path.exists() else []

    def _remove(self, checkpoint: epath.Path) -> None:
        (checkpoint / _COMMITTED).unlink(missing_ok=True)  # first, as half of one is not whole
        checkpoint.rmtree()

    @contextlib.contextmanager
    def _explaining(self, number: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            kept = f"Checkpoint {max(whole)} is kept. " if (whole := self.numbers()) else ""
            raise UsageError(
                f"Cannot save {self.path / str(number)} ({str(error)[:200]}). {kept}"
                "If the disk is full, make room and run the same command again."
            ) from error


def _most_crowded(numbers: list[int]) -> int:
    """The index, never the first or the last, whose removal leaves the smallest gap."""
    return 1 + int(np.argmin(np.subtract(numbers[2:], numbers[:-2])))


def _is_whole(entry: epath.Path) -> bool:
    """On a disk orbax writes under a longer name, and renames when it is done."""
    return entry.name.isdecimal() and (not is_remote(entry) or (entry / _COMMITTED).exists())


def _read(path: epath.Path, shapes: Parts) -> tuple[Parts, str]:
    """This process's share of the sealed parts, or else the damage that it met."""
    from orbax.checkpoint import v1 as ocp

    def sealed(part: PyTree) -> PyTree:
        everywhere = NamedSharding(jax.tree.leaves(part)[0].sharding.mesh, WHOLE)
        return {"tree": part, "checksum": jax.ShapeDtypeStruct((), jnp.uint32, sharding=everywhere)}

    # Without orbax's barriers, at which the others would wait for a process that has failed.
    alone = ocp.Context()
    alone.multiprocessing.primary_host = jax.process_index()
    alone.multiprocessing.active_processes = {jax.process_index()}
    try:
        with alone:
            return ocp.load_checkpointables(path, {k: sealed(x) for k, x in shapes.items()}), ""
    except Exception as error:  # orbax and tensorstore report damage through many types
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        problem = f"{type(cause).__name__}: {str(cause)[:200]}"
        if isinstance(cause, _PASSING_ERRORS) or _PASSING_CODES.search(str(cause)):
            raise UsageError(f"Cannot read {path} at present ({problem}). Try again.") from error
        return {}, problem


def _sums_of_bits(arrays: list[Any]) -> list[Any]:
    """Of NumPy's arrays or of JAX's."""
    words = (x.view(f"uint{8 * x.dtype.itemsize}") for x in arrays)
    return [x.sum(dtype=x.dtype) for x in words]


def _checksum(tree: PyTree) -> int:
    """orbax notices a missing or short file, but not a changed bit. A sum ignores the sharding."""
    arrays = [
        jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x
        for x in jax.tree.leaves(tree)
    ]
    if size_of(arrays) < _WORTH_COMPILING and jax.process_count() == 1:
        sums = _sums_of_bits(jax.device_get(arrays))
    else:
        sums = jax.jit(_sums_of_bits)(arrays)
    return sum(map(int, sums)) % 2**32
