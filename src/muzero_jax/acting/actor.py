"""The one loop in which a player steps an environment to fill replay."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.acting.config import SelfPlay
from muzero_jax.acting.resignation import Resigning
from muzero_jax.core.actions import Actions, random_legal
from muzero_jax.core.batches import select
from muzero_jax.core.history import newest
from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import RESIGN, Decision, Env, Exploration, Player, PyTree, Step, TimeStep


class ActorState(NamedTuple):
    env: PyTree
    step: TimeStep
    moves: Array  # in the current episodes
    score: Array  # their rewards so far
    watch: PyTree = None  # for resignation


class Episodes(NamedTuple):
    """Sums over the episodes that ended."""

    finished: Array
    moves: Array
    score: Array


def temperature(config: SelfPlay, iteration: Array, moves: Array) -> Array:
    halvings = sum(iteration >= start for start in config.temperature_halvings)
    sampling = True if config.sampled_moves is None else moves < config.sampled_moves
    return jnp.where(sampling, jnp.full(moves.shape, config.temperature * 0.5**halvings), 0)


def epsilon(config: SelfPlay, iteration: Array) -> Array:
    start, end = config.epsilon
    return start + (end - start) * jnp.minimum(iteration / config.epsilon_iterations, 1)


@dataclasses.dataclass(frozen=True)
class Actor:
    config: SelfPlay
    env: Env
    player: Player
    shards: Shards = Shards()

    @property
    def resigning(self) -> Resigning | None:
        config = self.config.resignation
        return Resigning(config, self.shards) if config.mistakes else None

    def init(self, key: Array) -> ActorState:
        env, step = self.env.reset(key)
        score = jnp.zeros_like(step.reward)
        watch = self.resigning.init(len(score)) if self.resigning else None
        return ActorState(env, step, score.astype(jnp.int32), score, watch)

    def collect(
        self, params: PyTree, state: ActorState, key: Array, iteration: Array
    ) -> tuple[ActorState, Step, Episodes]:
        """Plays on, and returns the `[E, T]` rows."""
        resigning = self.resigning
        threshold = resigning.threshold(state.watch) if resigning else jnp.float32(-1)

        def move(state: ActorState, keys: Array) -> tuple[ActorState, tuple[Step, Episodes]]:
            now, watch = state.step, state.watch
            explore = Exploration(temperature(self.config, iteration, state.moves))
            action, _, value = decision = self._decide(params, keys[0], now, explore, iteration)
            if resigning:
                action = jnp.where(resigning.resigns(watch, threshold, value), RESIGN, action)
            env, then = self.env.step(state.env, keys[1], action)
            if resigning:
                watch = resigning.observe(watch, keys[2], threshold, value, then)
            row = Step(newest(now.obs), now.legal, now.last, *decision, then.reward, then.discount)
            moves = jnp.where(now.last, 0, state.moves + 1)
            score = jnp.where(now.last, 0, state.score + then.reward)
            ended = Episodes(*(jnp.sum(x * then.last) for x in (1, moves, score)))
            return ActorState(env, then, moves, score, watch), (row, ended)

        keys = jax.random.split(key, (self.config.steps, 3))
        state, outputs = lax.scan(move, state, keys)
        rows, ended = outputs
        return state, jax.tree.map(lambda x: x.swapaxes(0, 1), rows), jax.tree.map(jnp.sum, ended)

    def _decide(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration, iteration: Array
    ) -> Decision:
        def decide(key: Array, step: TimeStep, explore: Exploration) -> Decision:
            if not any(self.config.epsilon):
                return self.player.act(params, key, step, explore)
            key, coin_key, move_key = jax.random.split(key, 3)
            decision = self.player.act(params, key, step, explore)
            coins = jax.random.uniform(coin_key, step.last.shape)
            at_random = coins < epsilon(self.config, iteration)
            random = random_legal(move_key, step.legal, Actions.of(self.env.spec))
            return decision._replace(action=select(at_random, random, decision.action))

        groups = self.config.groups
        if groups == 1:
            return decide(key, step, explore)

        def decide_and_send(group: tuple[Array, Array, tuple[TimeStep, Exploration]]) -> Decision:
            index, key, inputs = group
            decision = decide(key, *inputs)
            self.env.send(index, decision.action)
            return decision

        parts = jax.tree.map(lambda x: x.reshape(groups, -1, *x.shape[1:]), (step, explore))
        keys = jax.random.split(key, groups)
        decisions = lax.map(decide_and_send, (jnp.arange(groups), keys, parts))
        return jax.tree.map(lambda x: lax.collapse(x, 0, 2), decisions)
