"""The one loop in which a player steps an environment to fill replay."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.acting.config import SelfPlay
from muzero_jax.core.history import newest
from muzero_jax.core.types import Decision, Env, Exploration, Player, PyTree, Step, TimeStep


class ActorState(NamedTuple):
    env: PyTree
    step: TimeStep
    moves: Array  # in the current episodes
    score: Array  # their rewards so far


class Episodes(NamedTuple):
    """Sums over the episodes that ended."""

    finished: Array
    moves: Array
    score: Array


def temperature(config: SelfPlay, iteration: Array, moves: Array) -> Array:
    halvings = sum(iteration >= start for start in config.temperature_halvings)
    sampling = True if config.sampled_moves is None else moves < config.sampled_moves
    return jnp.where(sampling, jnp.full(moves.shape, config.temperature * 0.5**halvings), 0)


@dataclasses.dataclass(frozen=True)
class Actor:
    config: SelfPlay
    env: Env
    player: Player

    def init(self, key: Array) -> ActorState:
        env, step = self.env.reset(key)
        return ActorState(
            env, step, jnp.zeros_like(step.reward, jnp.int32), jnp.zeros_like(step.reward)
        )

    def collect(
        self, params: PyTree, state: ActorState, key: Array, iteration: Array
    ) -> tuple[ActorState, Step, Episodes]:
        """Plays on, and returns the `[E, T]` rows."""

        def move(state: ActorState, keys: Array) -> tuple[ActorState, tuple[Step, Episodes]]:
            now = state.step
            explore = Exploration(temperature(self.config, iteration, state.moves))
            decision = self._decide(params, keys[0], now, explore)
            env, then = self.env.step(state.env, keys[1], decision.action)
            row = Step(newest(now.obs), now.legal, now.last, *decision, then.reward, then.discount)
            moves = jnp.where(now.last, 0, state.moves + 1)
            score = jnp.where(now.last, 0, state.score + then.reward)
            ended = Episodes(*(jnp.sum(x * then.last) for x in (1, moves, score)))
            return ActorState(env, then, moves, score), (row, ended)

        keys = jax.random.split(key, (self.config.steps, 2))
        state, outputs = lax.scan(move, state, keys)
        rows, ended = outputs
        return state, jax.tree.map(lambda x: x.swapaxes(0, 1), rows), jax.tree.map(jnp.sum, ended)

    def _decide(self, params: PyTree, key: Array, step: TimeStep, explore: Exploration) -> Decision:
        groups = self.config.groups
        if groups == 1:
            return self.player.act(params, key, step, explore)

        def decide_and_send(group: tuple[Array, Array, tuple[TimeStep, Exploration]]) -> Decision:
            index, key, inputs = group
            decision = self.player.act(params, key, *inputs)
            self.env.send(index, decision.action)
            return decision

        parts = jax.tree.map(lambda x: x.reshape(groups, -1, *x.shape[1:]), (step, explore))
        keys = jax.random.split(key, groups)
        decisions = lax.map(decide_and_send, (jnp.arange(groups), keys, parts))
        return jax.tree.map(lambda x: lax.collapse(x, 0, 2), decisions)
