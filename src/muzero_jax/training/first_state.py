"""The state that training starts from: a checkpoint, or new weights and rows, or another run's."""

import dataclasses
import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree
from muzero_jax.envs.catalogue import make_task
from muzero_jax.training.config import Config, flatten, override, to_dict
from muzero_jax.training.custom import Custom
from muzero_jax.training.hardware import compile_cache, memory
from muzero_jax.training.hardware.devices import BY_ROW, Devices
from muzero_jax.training.iteration import Trainer, TrainState
from muzero_jax.training.offline import Dataset, open_dataset
from muzero_jax.training.storage import saved_state
from muzero_jax.training.storage.checkpoints import Damaged, Shelf
from muzero_jax.training.storage.run_folder import RunFolder

# The agent's fields that give its weights their shape or their meaning.
_DECIDE_THE_WEIGHTS = (
    "type", "kind", "model", "network.", "history", "support", "squash_values",
    "stochastic.outcomes", "efficiency.prefix_width",
)  # fmt: skip


@dataclasses.dataclass
class FirstState:
    """Making it reads every input, so that a bad one is refused before a folder is created."""

    config: Config
    trainer: Trainer
    params: PyTree | None
    dataset: Dataset | None
    _init: Future[Any] = dataclasses.field(init=False)

    @classmethod
    def of(
        cls, config: Config, custom: Custom, devices: Devices, folder: RunFolder, resuming: bool
    ) -> FirstState:
        dataset = None
        if config.offline and resuming:
            config = folder.describe()[0]
        elif config.offline:
            dataset = open_dataset(config, make_task(config.env, custom.env), custom)
            steps = max(dataset.length + config.agent.history + 1, config.self_play.steps)
            config = override(config, {"replay.steps": steps})
        trainer = Trainer.of(config, custom, devices)
        memory.check_fits(trainer.replay, trainer.shapes)
        inherits = config.start_from is not None and not resuming
        return cls(config, trainer, _inherit(config, trainer) if inherits else None, dataset)

    def compile_step(self, resuming: bool) -> Any:
        """The iteration. Tracing it takes one core, so another compiles a new run's first state."""
        trainer = self.trainer
        with ThreadPoolExecutor(1) as beside:
            if not resuming:
                init = jax.jit(trainer.init).lower(np.int32(0), self.params)
                self._init = beside.submit(init.compile, compile_cache.UNOPTIMISED)
            step: Any = jax.jit(trainer.iterate, donate_argnums=0).lower(trainer.shapes).compile()
        memory.check_fits(trainer.replay, trainer.shapes, step.memory_analysis().temp_size_in_bytes)
        return step

    def state(self, checkpoints: Shelf, best: Shelf, agents: Shelf) -> tuple[int, TrainState]:
        devices, resuming = self.trainer.devices, bool(checkpoints.numbers())
        if resuming:
            iteration, state = saved_state.restore(checkpoints, self.trainer)
        else:
            iteration, state = 0, self._new_state()
        with devices.together():
            jax.block_until_ready(state)
        with devices.together():
            if devices.leads:
                checkpoints.tidy(iteration)
                best.tidy(math.inf)
                agents.tidy(math.inf)
                agents.discard_after(iteration)
        if not resuming:
            saved_state.save(checkpoints, 0, self.trainer, state)
        return iteration, state

    def _new_state(self) -> TrainState:
        state = self._init.result()(np.int32(self.config.seed), self.params)
        store = jax.jit(self.trainer.store, donate_argnums=0)
        by_row = NamedSharding(self.trainer.devices.mesh, BY_ROW)

        def shared_out(x: np.ndarray) -> jax.Array:
            return jax.make_array_from_callback(x.shape, by_row, x.__getitem__)

        dataset, self.dataset = self.dataset, None  # it may hold another run's whole replay
        for rows in dataset.chunks() if dataset else ():
            state = store(state, jax.tree.map(shared_out, jax.device_get(rows)))
        return state


def _inherit(config: Config, trainer: Trainer) -> PyTree:
    source = RunFolder.at(str(config.start_from))
    there, here = (dict(flatten(to_dict(x.agent))) for x in (source.describe()[0], config))
    for name in there | here:
        if name.startswith(_DECIDE_THE_WEIGHTS) and there.get(name) != here.get(name):
            raise UsageError(
                f"Cannot start from {source.path}, which needs the same network as this run: "
                f"agent.{name} is {there.get(name)!r} there and {here.get(name)!r} here."
            )
    try:
        wanted = {"agent": trainer.shapes.learner.average}
        return Shelf(source.checkpoints, trainer.devices).restore(wanted)[1]["agent"]
    except Damaged as error:
        raise UsageError(
            f"Cannot start from {source.path}. It needs the same observations and actions as "
            f"this run, and a consistency loss only if this has one. {error}"
        ) from None
