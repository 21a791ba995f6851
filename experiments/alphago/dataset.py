"""Fixed rows in the replay ring, learned in shuffled passes and tested in full."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.agents.imitation import Imitation, Outcomes
from muzero_jax.core.types import Batch, PyTree, Spec, Step
from muzero_jax.replay.config import Memory
from muzero_jax.replay.ring import Drawn, Replay, Ring
from muzero_jax.training.learner import Learner, LearnerState

from .folder import Stage
from .parts import Parts
from .settings import Fitting

_TEST_BATCH = 64


@functools.cache
def replay_for(spec: Spec, lanes: int, steps: int) -> Replay:
    """Holds `[lanes, steps]` rows, at one bit for each entry of a plane."""
    # Only the move played is learned, so one entry of each policy is enough.
    return Replay(Memory(steps + 1, "device"), dataclasses.replace(spec, max_legal=1), lanes)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def add_rows(replay: Replay, ring: Ring, rows: Step) -> Ring:
    return replay.add(ring, rows)


@dataclasses.dataclass(frozen=True)
class Dataset:
    replay: Replay
    ring: Ring  # holding all its rows
    chosen: np.ndarray  # [lanes, steps] flags

    def where(self, flags: np.ndarray) -> Dataset:
        return dataclasses.replace(self, chosen=self.chosen & flags)

    def __len__(self) -> int:
        return int(self.chosen.sum())


def fit(
    parts: Parts,
    stage: Stage,
    part: str,
    agent: Imitation | Outcomes,
    config: Fitting,
    data: Dataset,
    prepare: Callable[[PyTree], PyTree] = lambda params: params,
) -> PyTree:
    """Trains on rows under random symmetries. `prepare` changes the initial weights."""
    learner, key = Learner(config.learning, agent, config.iterations), parts.key(stage.name)
    shape = (config.iterations, config.learning.updates, config.learning.batch_size)
    places, generator = np.argwhere(data.chosen), np.random.default_rng(parts.settings.seed)
    passes = [generator.permutation(len(places)) for _ in range(np.prod(shape) // len(places) + 1)]
    order = np.resize(np.concatenate(passes), shape)

    def start() -> LearnerState:
        state = learner.init(key)
        return state._replace(params=prepare(state.params), average=prepare(state.params))

    @jax.jit
    def updates(state: LearnerState, ring: Ring, places: Array) -> tuple[LearnerState, dict]:
        def update(state: LearnerState, places: Array) -> tuple[LearnerState, dict]:
            keys = jax.random.split(jax.random.fold_in(key, state.updates))
            batch = _read(data.replay, ring, places)
            batch = batch._replace(rows=parts.symmetries.augment(keys[0], batch.rows))
            return learner.learn(state, keys[1], lax.optimization_barrier(batch))[:2]

        state, metrics = lax.scan(update, state, places)
        return state, jax.tree.map(jnp.mean, metrics)

    def advance(state: LearnerState, iteration: int) -> tuple[LearnerState, dict]:
        return updates(state, data.ring, places[order[iteration]])

    return stage.iterate(part, start, advance, config.iterations).average


def losses(agent: Imitation | Outcomes, params: PyTree, data: Dataset) -> dict[str, np.ndarray]:
    """The agent's losses on each chosen row."""
    places = np.argwhere(data.chosen)
    padded = np.resize(places, (-(-len(places) // _TEST_BATCH), _TEST_BATCH, 2))
    found = [_losses(agent, data.replay, params, data.ring, batch) for batch in padded]
    return jax.tree.map(lambda *x: np.concatenate(x)[: len(places)], *found)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _losses(
    agent: Imitation | Outcomes, replay: Replay, params: PyTree, ring: Ring, places: Array
) -> dict[str, Array]:
    rows = jax.tree.map(lambda x: x[:, 0], _read(replay, ring, places).rows)
    return agent.loss(params, lax.optimization_barrier(rows))[0]


def _read(replay: Replay, ring: Ring, places: Array) -> Batch:
    lane, time = places.T
    # The ring takes its newest row for unfinished, so its spare row is counted as written.
    ring = ring._replace(head=jnp.int32(0), filled=jnp.int32(replay.config.steps))
    drawn = Drawn(lane, replay.config.steps - 1 - time, jnp.ones(len(lane)))
    return replay.read(ring, drawn, dict.fromkeys(Step._fields, 1))
