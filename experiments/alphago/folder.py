"""A pipeline on disk: a folder for each stage, with its settings, checkpoints and report."""

import dataclasses
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.core.types import PyTree
from muzero_jax.training.config import flatten, from_dict, to_dict
from muzero_jax.training.hardware.devices import WHOLE, Devices, on_one_device
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder

from .settings import Pipeline

# In order: the stages that each builds on, and the settings that it is the first to use.
STAGES = {
    "planes": ((), ("size", "seed", "held_out")),
    "supervised": (("planes",), ("width", "layers", "supervised")),
    "rollout": (("planes",), ("rollout",)),
    "reinforce": (("supervised", "rollout"), ("komi", "network_moves", "reinforce")),
    "positions": (("reinforce",), ("positions",)),
    "value": (("positions",), ("value",)),
    "search": (("value",), ("search",)),
}
_SECONDS_BETWEEN_SAVES = 60


@dataclasses.dataclass
class Stage:
    root: Path
    name: str
    _counted: float = dataclasses.field(default_factory=time.process_time)

    @property
    def report(self) -> dict[str, Any]:
        return self._read("report.json")

    @property
    def begun(self) -> bool:
        return bool(self._read("settings.json"))

    @property
    def finished(self) -> bool:
        return bool(self.report.get("finished"))

    def other(self, name: str) -> Stage:
        return Stage(self.root, name)

    def check_fits(self, settings: Pipeline) -> None:
        """Refuses settings that differ from those of this stage or of what it builds on."""
        here = dict(flatten(json.loads(json.dumps(to_dict(settings)))))
        for name, there in flatten(self._read("settings.json")):
            if here.get(name) != there:
                raise UsageError(
                    f"{self.root / self.name} was made with {name} {there!r}, not "
                    f"{here.get(name)!r}. Repeat its settings, or remove it to make it anew."
                )
        for name in STAGES[self.name][0]:
            self.other(name).check_fits(settings)

    def require(self) -> None:
        if not self.finished:
            raise UsageError(f"{self.root} has not finished the stage {self.name}. Run it first.")

    def check_nothing_built_on(self) -> None:
        """What came of this stage's former result, however indirectly, would not fit a new one."""
        later = [self.name]
        for name, (sources, _) in STAGES.items():
            if set(sources) & set(later):
                later.append(name)
        if stale := [name for name in later[1:] if (self.root / name).exists()]:
            raise UsageError(
                f"{self.root} holds stages that were built on an earlier {self.name}. "
                f"Remove these as well: {', '.join(stale)}."
            )

    def begin(self, settings: Pipeline) -> None:
        earlier, fields = STAGES[self.name]
        for name in earlier:
            self.other(name).require()
        (self.root / self.name).mkdir(exist_ok=True)
        self._write("settings.json", {name: to_dict(settings)[name] for name in fields})

    def note(self, **figures: Any) -> None:
        """Adds to the report, which also counts the CPU time over all starts."""
        report, before, self._counted = self.report, self._counted, time.process_time()
        seconds = round(report.get("cpu_seconds", 0) + self._counted - before, 1)
        self._write("report.json", report | figures | {"cpu_seconds": seconds})

    def iterate(
        self,
        part: str,
        start: Callable[[], PyTree],
        advance: Callable[[PyTree, int], tuple[PyTree, dict[str, Any]]],
        iterations: int,
    ) -> PyTree:
        """Advances a state from its newest checkpoint, or else from `start()`, to the end."""
        shelf = self._shelf(f"{part}-progress")
        done, state = self._restore(shelf, start) if shelf.numbers() else (0, jax.jit(start)())
        shelf.tidy(done)
        state, saved_at = jax.device_put(state, jax.devices()[0]), time.monotonic()
        for iteration in range(done + 1, iterations + 1):
            state, metrics = jax.block_until_ready(advance(state, iteration - 1))
            if iteration == iterations or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                self._check_finite(state, iteration)
                shelf.save(iteration, {"state": state})
                shelf.wait()
                self.note()
                saved_at = time.monotonic()
                figures = "".join(f"  {name} {x:.3f}" for name, x in metrics.items())
                print(f"{self.name}: {iteration}/{iterations}{figures}", file=sys.stderr)
        return state

    def save(self, part: str, state: PyTree) -> None:
        shelf = self._shelf(part)
        shelf.discard_after(0)  # of a start that was killed before it finished
        shelf.tidy(0)
        shelf.save(1, {"state": state})
        shelf.wait()

    def load(self, part: str, like: Callable[[], PyTree]) -> PyTree:
        self.require()
        return self._restore(self._shelf(part), like)[1]

    def _check_finite(self, state: PyTree, iteration: int) -> None:
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(state)):
            raise NonFiniteError(
                f"The stage {self.name} stopped being finite by iteration {iteration}. "
                f"Remove {self.root / self.name}, and try a lower learning rate."
            )

    def _shelf(self, part: str) -> Shelf:
        return Shelf(epath.Path(self.root.resolve() / self.name / part), Devices.of(1), kept=1)

    def _restore(self, shelf: Shelf, like: Callable[[], PyTree]) -> tuple[int, PyTree]:
        number, parts = shelf.restore({"state": shelf.devices.place(WHOLE, jax.eval_shape(like))})
        return number, on_one_device(parts["state"])

    def _read(self, name: str) -> dict[str, Any]:
        file = self.root / self.name / name
        try:
            return json.loads(file.read_bytes()) if file.exists() else {}
        except ValueError as error:
            raise UsageError(f"Cannot read {file}: {error}") from None

    def _write(self, name: str, content: dict[str, Any]) -> None:
        RunFolder.at(self.root / self.name).replace(name, json.dumps(content, indent=2) + "\n")


def saved_settings(root: Path) -> Pipeline:
    """Those that the stages so far were made with, and the defaults for the rest."""
    Stage(root, "planes").require()
    fields = to_dict(Pipeline())
    for name in STAGES:
        fields |= Stage(root, name)._read("settings.json")
    return from_dict(fields, Pipeline)
