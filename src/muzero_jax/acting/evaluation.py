"""Whole episodes with no exploration: returns alone, and matches against an opponent."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.core.types import Decision, Env, Exploration, Player, PyTree, TimeStep
from muzero_jax.envs.auto_reset import random_legal


@dataclasses.dataclass(frozen=True)
class RandomPlayer:
    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        policy = step.legal / jnp.sum(step.legal, axis=-1, keepdims=True)
        return Decision(random_legal(key, step.legal), policy, jnp.zeros_like(step.reward))


class Played(NamedTuple):
    score: Array  # [B] the player's; NaN if its search failed
    moves: Array  # [B, max_steps], -1 after the end


def play_episodes(env: Env, player: Player, params: PyTree, key: Array) -> Played:
    """One episode in each environment. A second seat is `RandomPlayer`'s, who starts odd games."""
    reset_key, key = jax.random.split(key)
    state, step = env.reset(reset_key)
    size, two_players = len(step.last), env.spec.num_players == 2

    class Carry(NamedTuple):
        time: Array
        state: PyTree
        step: TimeStep
        side: Array  # +1 on the player's turn, -1 on the opponent's, 0 once over
        played: Played

    def move(carry: Carry) -> Carry:
        keys = jax.random.split(jax.random.fold_in(key, carry.time), 3)
        decision = player.act(params, keys[0], carry.step, None)
        action = decision.action
        if two_players:
            action = jnp.where(
                carry.side > 0, action, RandomPlayer().act(None, keys[1], carry.step, None).action
            )
        state, step = env.step(carry.state, keys[2], action)
        failed = (carry.side > 0) & ~jnp.isfinite(
            decision.value + jnp.sum(decision.policy, axis=-1)
        )
        played = Played(
            jnp.where(failed, jnp.nan, carry.played.score + carry.side * step.reward),
            carry.played.moves.at[:, carry.time].set(jnp.where(carry.side != 0, action, -1)),
        )
        return Carry(
            carry.time + 1, state, step, jnp.where(step.last, 0, carry.side * step.discount), played
        )

    side = jnp.where(two_players & (jnp.arange(size) % 2 == 1), -1, 1).astype(jnp.float32)
    played = Played(
        jnp.zeros(size, jnp.float32), jnp.full((size, env.spec.max_steps), -1, jnp.int32)
    )
    start = Carry(jnp.int32(0), state, step, side, played)
    return lax.while_loop(lambda carry: jnp.any(carry.side != 0), move, start).played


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
