"""Whole episodes with no exploration: returns alone, and matches against an opponent."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.core.types import Decision, Env, Exploration, Player, PyTree, TimeStep
from muzero_jax.envs.auto_reset import highest_legal, random_legal, select


@dataclasses.dataclass(frozen=True)
class RandomPlayer:
    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        policy = step.legal / jnp.sum(step.legal, axis=-1, keepdims=True)
        return Decision(random_legal(key, step.legal), policy, jnp.zeros_like(step.reward))


class Played(NamedTuple):
    score: Array  # [B] the first player's; NaN if a search failed
    moves: Array  # [B, max_steps], -1 after the end


class _Table(NamedTuple):
    time: Array
    state: PyTree
    step: TimeStep
    side: Array  # +1 on the first player's turn, -1 on the second's, 0 once over
    played: Played


def play_episodes(
    env: Env,
    players: Sequence[Player],
    params: Sequence[PyTree],
    key: Array,
    opening_moves: int = 0,
) -> Played:
    """One episode in each environment.

    Of two players the second starts the odd games, and games 2i and 2i + 1 share a random opening.
    """
    reset_key, key = jax.random.split(key)
    state, step = env.reset(reset_key)
    games = jnp.arange(len(step.last))

    def move(table: _Table) -> _Table:
        step_key, opening_key, *keys = jax.random.split(jax.random.fold_in(key, table.time), 4)
        seats = zip(players, params, keys, strict=False)
        decisions = [player.act(weights, k, table.step, None) for player, weights, k in seats]
        action, policy, value = select(table.side > 0, decisions[0], decisions[-1])
        if opening_moves:
            draws = jax.random.uniform(opening_key, table.step.legal.shape)[games // 2 * 2]
            opening = highest_legal(draws, table.step.legal)
            action = jnp.where(table.time < opening_moves, opening, action)
        state, step = env.step(table.state, step_key, action)

        playing = table.side != 0
        failed = playing & ~jnp.isfinite(value + jnp.sum(policy, axis=-1))
        score = jnp.where(failed, jnp.nan, table.played.score + table.side * step.reward)
        moves = table.played.moves.at[:, table.time].set(jnp.where(playing, action, -1))
        side = jnp.where(step.last, 0, jnp.where(step.discount < 0, -table.side, table.side))
        return _Table(table.time + 1, state, step, side, Played(score, moves))

    side = jnp.where(games % len(players) == 0, 1, -1).astype(jnp.float32)
    no_moves = jnp.full((len(games), env.spec.max_steps), -1, jnp.int32)
    start = _Table(jnp.int32(0), state, step, side, Played(jnp.zeros_like(side), no_moves))
    return lax.while_loop(lambda table: jnp.any(table.side != 0), move, start).played


@dataclasses.dataclass(frozen=True)
class Match:
    wins: int
    draws: int
    losses: int
    distinct_games: int
    elo: float  # above the opponent
    elo_low: float  # a 95% interval
    elo_high: float

    @classmethod
    def of(cls, played: Played) -> "Match":
        score = np.asarray(played.score)
        wins, draws, losses = (int(np.sum(np.sign(score) == sign)) for sign in (1, 0, -1))
        distinct = len(np.unique(np.asarray(played.moves), axis=0))
        return cls(wins, draws, losses, distinct, *elo_interval(wins + draws / 2, len(score)))


def elo_interval(points: float, games: int) -> tuple[float, float, float]:
    """The Elo difference and Wilson's 95% interval. A clean sweep gives up a quarter point."""

    def elo(share: float) -> float:
        share = min(max(share, 0.25 / games), 1 - 0.25 / games)
        return 400 * math.log10(share / (1 - share))

    share, z_squared = points / games, 1.96**2 / games
    centre = share + z_squared / 2
    radius = math.sqrt(z_squared * (share * (1 - share) + z_squared / 4))
    return (
        elo(share),
        elo((centre - radius) / (1 + z_squared)),
        elo((centre + radius) / (1 + z_squared)),
    )
