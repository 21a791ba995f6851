"""Games played to their end by a fast policy."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.envs.fast_go.bits import Bits, Grid, count, nth
from muzero_jax.envs.fast_go.board import sensible
from muzero_jax.envs.fast_go.position import Position, advance, from_state, is_over, outcome
from muzero_jax.envs.fast_go.serial import game_by_game

Choose = Callable[[Grid, Position, Array], Bits]
"""`(grid, position, 32 random bits) -> move`."""


def scramble(word: Array) -> Array:
    """Random bits from a counter, for far less than a JAX key costs (Wellons's lowbias32)."""
    word = (word ^ word >> 16) * np.uint32(0x7FEB352D)
    word = (word ^ word >> 15) * np.uint32(0x846CA68B)
    return word ^ word >> 16


def uniform_move(grid: Grid, position: Position, noise: Array) -> Bits:
    """Any legal move that fills no eye of the mover's, or a pass if there is none."""
    moves = sensible(grid, position.board)
    return nth(moves, (noise >> 16).astype(jnp.int32) * count(moves) >> 16)


def play_out(grid: Grid, choose: Choose, position: Position, seed: Array) -> Array:
    """The outcome for the mover of one game."""

    def move(now: Position) -> Position:
        noise = scramble(seed + now.moves.astype(jnp.uint32) * np.uint32(0x9E3779B9))
        return advance(grid, now, choose(grid, now, noise))

    end = lax.while_loop(lambda now: ~is_over(grid, now), move, position)
    return jnp.where((end.moves - position.moves) % 2 == 0, 1, -1) * outcome(grid, end)


def random_playout(keys: Array, states: Any, size: int) -> Array:
    """The `[B]` outcomes for the movers, from `[B]` keys and `TimeStep.game` states of our Go.

    Playouts know simple ko but not superko; the game's cap on its length ends a longer cycle.
    """
    grid = Grid(size)

    def one_game(state: Any, seed: Array) -> Array:
        return play_out(grid, uniform_move, from_state(grid, state), seed)

    seeds = jax.vmap(lambda key: jax.random.bits(key, dtype=jnp.uint32))(keys)
    return jax.vmap(game_by_game(one_game))(states, seeds)
