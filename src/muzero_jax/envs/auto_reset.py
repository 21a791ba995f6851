"""A batch of games as an `Env`."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.core.actions import random_legal
from muzero_jax.core.batches import select
from muzero_jax.core.types import RESIGN, Game, Spec, TimeStep

# The next game's random opening is played a little at each step, so that no step waits for all of
# it. At this pace it is nearly always complete when the current game ends.
_OPENING_MOVES_PER_STEP = 3


class Opening(NamedTuple):
    step: TimeStep
    moves_left: Array


class Tables(NamedTuple):
    playing: TimeStep
    moves: Array
    next_up: Opening


def _conceded(step: TimeStep, resigned: Array) -> TimeStep:
    reward, discount = jnp.where(resigned, -1, step.reward), jnp.where(resigned, 0, step.discount)
    return step._replace(reward=reward, discount=discount, last=step.last | resigned)


@dataclasses.dataclass(frozen=True)
class AutoReset:
    game: Game
    size: int
    random_start: int = 0  # the most random moves before a game's first decision

    @property
    def spec(self) -> Spec:
        return self.game.spec

    def reset(self, key: Array) -> tuple[Tables, TimeStep]:
        opening = self._new_opening(key)
        return Tables(opening.step, jnp.zeros(self.size, jnp.int32), opening), opening.step

    def step(self, state: Tables, key: Array, action: Array) -> tuple[Tables, TimeStep]:
        step_key, reset_key, opening_key = jax.random.split(key, 3)
        over = state.playing.last
        moved = self._move(state.playing, step_key, jnp.maximum(action, 0))
        if self.spec.num_players == 2:
            moved = _conceded(moved, action == RESIGN)
        moves = jnp.where(over, 0, state.moves + 1)
        moved = moved._replace(last=moved.last | (moves >= self.spec.max_steps))
        playing = select(over, state.next_up.step, moved)
        next_up = select(over, self._new_opening(reset_key), state.next_up)
        if self.random_start:
            keys = jax.random.split(opening_key, _OPENING_MOVES_PER_STEP)
            next_up, _ = lax.scan(self._play_on, next_up, keys)
        return Tables(playing, moves, next_up), playing

    def send(self, group: Array, action: Array) -> None:
        """Games step on the device that searches, so there is nothing to start early."""

    def _move(self, step: TimeStep, key: Array, action: Array) -> TimeStep:
        return jax.vmap(self.game.step)(step.game, jax.random.split(key, self.size), action)

    def _new_opening(self, key: Array) -> Opening:
        keys = jax.random.split(key, self.size + 1)
        moves = jax.random.uniform(keys[0], (self.size,)) * (self.random_start + 1)
        return Opening(jax.vmap(self.game.reset)(keys[1:]), moves.astype(jnp.int32))

    def _play_on(self, opening: Opening, key: Array) -> tuple[Opening, None]:
        start = opening.step
        choice_key, step_key = jax.random.split(key)
        moved = self._move(start, step_key, random_legal(choice_key, start.legal))
        moved_on = start._replace(obs=moved.obs, legal=moved.legal, game=moved.game)
        wanted = (opening.moves_left > 0) & ~moved.last
        return Opening(select(wanted, moved_on, start), opening.moves_left - 1), None
