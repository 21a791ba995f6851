"""Games between two sets of the policy network's weights, with no search."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.acting.actor import Actor
from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.imitation import Imitation
from muzero_jax.core.actions import random_legal
from muzero_jax.core.types import Decision, Exploration, PyTree, Step, TimeStep
from muzero_jax.envs.auto_reset import AutoReset
from muzero_jax.envs.fast_go.patterns import pattern_playout

from .parts import Parts

FIRST, SECOND, RANDOM = range(3)
_SCORING_ROLLOUTS = 4


class Lineup(NamedTuple):
    first: PyTree
    second: PyTree
    turns: Array  # who makes each move, in every game of the batch


@dataclasses.dataclass(frozen=True)
class _InTurn:
    policy: Imitation

    def act(
        self, params: Lineup, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        turn = params.turns[step.game.moves.max()]
        weights = jax.tree.map(functools.partial(jnp.where, turn == FIRST), *params[:2])
        decision = self.policy.act(weights, key, step, explore)
        action = jnp.where(turn == RANDOM, random_legal(key, step.legal), decision.action)
        return decision._replace(action=action)


def game_length(parts: Parts) -> int:
    """An even number of moves, so that Black is to move after them."""
    return 2 * max(round(parts.settings.network_moves * parts.game.grid.points / 2), 1)


@functools.partial(jax.jit, static_argnums=(0, 1))
def play_games(parts: Parts, games: int, lineup: Lineup, rollout: PyTree, key: Array) -> Step:
    """A game in each lane of `[games, game_length]` rows, whose values are its outcome.

    The networks sample their moves. Rows after the end are all `last`.
    """
    length, keys = game_length(parts), jax.random.split(key, 3)
    config = SelfPlay(games, length, temperature=1.0)
    actor = Actor(config, AutoReset(parts.game, games), _InTurn(parts.policy))
    state, rows, _ = actor.collect(lineup, actor.init(keys[0]), keys[1], jnp.int32(0))
    over, sign = jnp.cumsum(rows.last, axis=1) > 0, 1 - 2 * (jnp.arange(length) % 2)
    ends = jax.tree.map(lambda x: x.repeat(_SCORING_ROLLOUTS, axis=0), state.step.game)
    scored = pattern_playout(rollout["params"], parts.game.grid, keys[2], ends)
    by_rules = jnp.sum(jnp.where(over, 0, rows.reward * sign), axis=1)
    for_black = jnp.where(over[:, -1], by_rules, scored.reshape(games, -1).mean(1))
    return rows._replace(last=over, value=for_black[:, None] * sign)
