"""Fresh episodes of an agent's own play, with the returns that really followed."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.acting.actor import Actor, ActorState
from muzero_jax.acting.config import Resignation
from muzero_jax.core.errors import check_finite
from muzero_jax.core.returns import n_step_returns
from muzero_jax.core.types import Env, PyTree, Step
from muzero_jax.training.hardware.compile_cache import UNOPTIMISED
from muzero_jax.training.trained import TrainedAgent

_MOST_ESTIMATED = 0.1


class Episodes(NamedTuple):
    """Lane after lane, as `[N]` NumPy rows. Each lane is cut off by a `last` row."""

    rows: Step
    returns: np.ndarray
    estimated: np.ndarray  # the weight in a return of the search's value at a cut-off
    ply: np.ndarray  # decisions since the episode began
    held_out: np.ndarray  # the last quarter of the lanes, from which the decoder does not learn

    @classmethod
    def of(cls, lanes: Step, gamma: float, clip_rewards: bool) -> Episodes:
        """From `[lanes, steps]` rows that start with an episode."""
        count, steps = lanes.last.shape
        reward: PyTree = np.sign(lanes.reward) if clip_rewards else lanes.reward
        lanes = lanes._replace(last=lanes.last | (np.arange(steps) == steps - 1), reward=reward)

        def to_the_end(*fields: Array) -> Array:
            padded = (jnp.pad(x, ((0, 0), (0, steps))) for x in (*fields, lanes.last))
            return n_step_returns(*padded, steps=steps, gamma=gamma).ravel()

        summed, zero = jax.jit(to_the_end, compiler_options=UNOPTIMISED), 0 * lanes.reward
        rows: Step = jax.tree.map(lambda x: x.reshape(count * steps, *x.shape[2:]), lanes)
        index = np.arange(count * steps)
        return cls(
            rows,
            np.asarray(summed(lanes.reward, lanes.discount, lanes.value)),
            np.asarray(summed(zero, np.abs(lanes.discount), zero + 1)),
            index - np.maximum.accumulate(index * np.roll(rows.last, 1)),
            index // steps >= count - max(count // 4, 1),
        )

    @property
    def settled(self) -> np.ndarray:
        """Where a return is nearly all real rewards, or else the half in which it is most so."""
        decided = ~np.asarray(self.rows.last)
        most = max(_MOST_ESTIMATED, np.median(self.estimated[decided]))
        return decided & (self.estimated <= most)

    def ahead(self, starts: np.ndarray, depth: int, behind: int = 0) -> np.ndarray:
        """The rows around each start. Wrapping round is safe, since the final row is `last`."""
        return (starts[:, None] + np.arange(-behind, depth + 1)) % len(self.ply)


class Play(NamedTuple):
    episodes: Episodes
    env: Env  # with `state`, where the lanes stand afterwards
    state: ActorState


def play_afresh(agent: TrainedAgent, lanes: int, steps: int, key: Array) -> Play:
    """Self-play as at the end of training, with its noise, but from the real start to the end."""
    config = agent.config
    task = dataclasses.replace(agent.task, random_start=0)
    env = task.env(lanes, training=True, history=config.agent.history)
    settings = dataclasses.replace(
        config.self_play, envs=lanes, steps=steps, groups=1, resignation=Resignation()
    )
    actor = Actor(settings, env, agent.player(config.agent.simulations))

    @jax.jit
    def collect(params: PyTree, key: Array) -> tuple[ActorState, Step]:
        start_key, key = jax.random.split(key)
        return actor.collect(params, actor.init(start_key), key, jnp.int32(config.schedule))[:2]

    state, rows = collect(agent.params, key)
    rows = jax.device_get(rows)
    check_finite(rows.value + rows.policy.sum(-1))
    return Play(Episodes.of(rows, config.agent.gamma, config.agent.clip_rewards), env, state)
