"""A training state as the parts of a checkpoint, and back."""

from typing import Any

import jax
import numpy as np

from muzero_jax.replay.stores import OnHost
from muzero_jax.training.iteration import Trainer, TrainState
from muzero_jax.training.run_folder import RunFolder


def save(folder: RunFolder, trainer: Trainer, state: TrainState) -> None:
    folder.save(int(state.iteration), _parts(trainer, state))


def restore(folder: RunFolder, iteration: int, trainer: Trainer, shapes: TrainState) -> TrainState:
    store = trainer.replay.store
    if isinstance(store, OnHost):
        store.arrays = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), store.shapes)
    parts = folder.restore(iteration, _parts(trainer, shapes))
    rest = parts["training"]
    ring = rest["replay"]
    if isinstance(store, OnHost):
        store.arrays, ring = ring.rows, ring._replace(rows={})
    learner = rest["learner"]._replace(average=parts["agent"])
    state = TrainState(rest["iteration"], learner, None, ring)  # type: ignore[arg-type]
    if "actor" not in rest:
        return jax.jit(trainer.restart_episodes, donate_argnums=0)(state)
    return state._replace(actor=jax.tree.unflatten(jax.tree.structure(shapes.actor), rest["actor"]))


def _parts(trainer: Trainer, state: TrainState) -> dict[str, Any]:
    """The agent stands apart, so that playing need not read the rest."""
    rest = state._asdict() | {"learner": state.learner._replace(average=None)}
    if isinstance(trainer.replay.store, OnHost):
        rest["replay"] = state.replay._replace(rows=trainer.replay.store.arrays)
    if trainer.task.host is not None:
        del rest["actor"]
    else:
        # As a list, so that the format does not depend on the names of pgx's private fields.
        rest["actor"] = jax.tree.leaves(state.actor)
    return {"agent": state.learner.average, "training": rest}
