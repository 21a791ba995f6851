"""Players that learn nothing: random moves, and classic UCT with random playouts."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax import search
from muzero_jax.core.actions import random_legal
from muzero_jax.core.types import Chance, Decision, Exploration, Game, Model, PyTree, TimeStep
from muzero_jax.models.dice import Dice
from muzero_jax.models.simulator import Simulator

Playout = Callable[[Array, TimeStep], Array]
"""`(key, positions) -> outcome` of one random game from each, for its mover."""


@dataclasses.dataclass(frozen=True)
class RandomPlayer:
    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        policy = step.legal / jnp.sum(step.legal, axis=-1, keepdims=True)
        return Decision(random_legal(key, step.legal), policy, jnp.zeros_like(step.reward))


class _Rolling(NamedTuple):
    time: Array
    game: PyTree
    legal: Array
    sign: Array  # of the mover's rewards, for the first mover; 0 once over
    outcome: Array


def random_playout(game: Game, key: Array, start: TimeStep) -> Array:
    def move(now: _Rolling) -> _Rolling:
        keys = jax.random.split(jax.random.fold_in(key, now.time), len(now.sign) + 1)
        step = jax.vmap(game.step)(now.game, keys[1:], random_legal(keys[0], now.legal))
        outcome = now.outcome + jnp.where(now.sign != 0, now.sign * step.reward, 0)
        sign = jnp.where(step.last | (now.sign == 0), 0, now.sign * step.discount)
        return _Rolling(now.time + 1, step.game, step.legal, sign, outcome)

    sign = (~start.last).astype(jnp.float32)
    return lax.while_loop(
        lambda now: jnp.any(now.sign != 0) & (now.time < game.spec.max_steps),
        move,
        _Rolling(jnp.int32(0), start.game, start.legal, sign, jnp.zeros_like(sign)),
    ).outcome


@search.compact
def uct(node: search.Node) -> Array:
    """Every child once, in order of prior, and then the upper confidence bound."""
    visits, total = (x.astype(jnp.float32) for x in (node.visits, node.total_visits))
    bound = node.q + jnp.sqrt(2 * jnp.log(total) / jnp.maximum(visits, 1))
    return jnp.where(node.visits > 0, bound, 1e30 * (1 + node.prior))


def _most_visited(root: search.Root) -> tuple[Array, Array]:
    """Of equally visited moves, the best. A small budget visits many once."""
    most = root.visits == jnp.max(root.visits)
    return root.best(jnp.where(most, root.q, -jnp.inf)), root.visits / jnp.sum(root.visits)


@dataclasses.dataclass(frozen=True)
class RolloutPlayer:
    game: Game
    simulations: int
    playout: Playout | None = None  # a game's own, faster one
    chance: Chance | None = None

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        root_key, search_key = jax.random.split(key)
        model: Model = Simulator(self.game, self._evaluate)
        planner = search.Search(uct, uct, _most_visited)
        if self.chance is not None:
            model = Dice(self.chance, self._evaluate)
            planner = search.with_chance(planner, step.legal.shape[-1], self.chance.num_outcomes)
        root = model.root(None, root_key, step)
        found = planner(None, search_key, root, model.step, self.simulations, ~step.legal)
        value = found.search_tree.summary().value
        return Decision(found.action, found.action_weights, value)

    def _evaluate(self, params: PyTree, key: Array, step: TimeStep) -> tuple[Array, Array]:
        """Random logits give each node its own order of first visits."""
        order_key, key = jax.random.split(key)
        value = self.playout(key, step) if self.playout else random_playout(self.game, key, step)
        return jax.random.uniform(order_key, step.legal.shape, jnp.float32), value
