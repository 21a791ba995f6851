"""Go on bitboards as a `Game`, whose observation is AlphaGo's planes."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.core.types import Spec, TimeStep
from muzero_jax.envs.boards import grids
from muzero_jax.envs.fast_go.bits import Grid
from muzero_jax.envs.fast_go.board import legal
from muzero_jax.envs.fast_go.planes import PLANES, as_planes, feature_bits
from muzero_jax.envs.fast_go.position import Position, advance, is_over, opening, outcome
from muzero_jax.envs.fast_go.serial import game_by_game


@dataclasses.dataclass(frozen=True)
class FastGo:
    """It has our Go's actions, scoring and cap on length, but simple ko in place of superko."""

    size: int
    komi: float

    @functools.cached_property
    def grid(self) -> Grid:
        return Grid(self.size)

    @functools.cached_property
    def spec(self) -> Spec:
        planes = jax.ShapeDtypeStruct((self.size, self.size, PLANES), bool)
        return Spec(planes, self.size**2 + 1, 2, 2 * self.size**2, grids.cells(self.size))

    def reset(self, key: Array) -> TimeStep:
        return self.start(opening(self.grid, self.komi))

    def start(self, position: Position) -> TimeStep:
        """The first step of an episode that begins in this position."""
        grid = self.grid
        planes = as_planes(grid, game_by_game(functools.partial(feature_bits, grid))(position))
        mask = jnp.append(grid.unpack(legal(grid, position.board)), True)
        yes = jnp.bool_(True)
        return TimeStep(planes, mask, jnp.float32(0), jnp.float32(1), yes, ~yes, position)

    def step(self, game: Position, key: Array, action: Array) -> TimeStep:
        grid = self.grid

        def move(before: Position, action: Array) -> tuple[Position, Array, Array]:
            after = advance(grid, before, grid.single(action))
            over = is_over(grid, after)
            reward = lax.cond(over, lambda: -outcome(grid, after), lambda: jnp.float32(0))
            return after, over, reward

        after, over, reward = game_by_game(move)(game, action)
        return self.start(after)._replace(
            reward=reward, discount=jnp.where(over, 0.0, -1.0), first=jnp.bool_(False), last=over
        )
