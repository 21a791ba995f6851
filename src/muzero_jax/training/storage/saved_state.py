"""A training state as the parts of a checkpoint, and back."""

import jax
import numpy as np
from jax.sharding import NamedSharding

from muzero_jax.replay.stores import OnHost
from muzero_jax.training.hardware.compile_cache import UNOPTIMISED
from muzero_jax.training.hardware.devices import BY_COLUMN, Devices
from muzero_jax.training.iteration import Trainer, TrainState
from muzero_jax.training.storage.checkpoints import Parts, Shelf


def save(shelf: Shelf, iteration: int, trainer: Trainer, state: TrainState) -> None:
    parts, store = _parts(trainer, state), trainer.replay.store
    if not isinstance(store, OnHost):
        return shelf.save(iteration, parts)
    columns = NamedSharding(Devices.of_hosts().mesh, BY_COLUMN)
    parts["replay"] = jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(columns, x), store.arrays
    )
    shelf.save(iteration, parts)
    shelf.wait()  # those arrays may share the memory that the next iteration writes to


def restore(shelf: Shelf, trainer: Trainer) -> tuple[int, TrainState]:
    shapes, store = trainer.shapes, trainer.replay.store
    wanted = _parts(trainer, shapes)
    if isinstance(store, OnHost):
        wanted["replay"] = Devices.of_hosts().place(
            BY_COLUMN, store.shapes_of(trainer.devices.shards.count)
        )
    iteration, parts = shelf.restore(wanted)
    rest, rows = parts["training"], parts["replay"]
    if isinstance(store, OnHost):
        store.arrays, rows = jax.tree.map(lambda x: np.array(x.addressable_data(0)), rows), {}
    state = TrainState(
        rest["iteration"],
        rest["seed"],
        rest["learner"]._replace(average=parts["agent"]),
        None,  # type: ignore[arg-type]
        rest["replay"]._replace(rows=rows),
        rest["champion"],
    )
    if "actor" not in rest:
        restart = jax.jit(trainer.restart_episodes, donate_argnums=0, compiler_options=UNOPTIMISED)
        return iteration, restart(state)
    actor = jax.tree.unflatten(jax.tree.structure(shapes.actor), rest["actor"])
    return iteration, state._replace(actor=actor)


def _parts(trainer: Trainer, state: TrainState) -> Parts:
    """The agent stands apart, so that playing need not read the rest."""
    rest = state._asdict() | {
        "learner": state.learner._replace(average=None),
        "replay": state.replay._replace(rows=None),  # type: ignore[arg-type]
    }
    if trainer.task.host is not None:
        del rest["actor"]
    else:
        # As a list, so that the format does not depend on the names of pgx's private fields.
        rest["actor"] = jax.tree.leaves(state.actor)
    return {"agent": state.learner.average, "training": rest, "replay": state.replay.rows}
