"""pgx's board games as a `Game`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.types import Spec, TimeStep

_LONGEST_GAME = {
    "tic_tac_toe": 9,
    "connect_four": 42,
    "othello": 128,  # with passes
    "hex": 122,  # with the swap
    "go_9x9": 162,
    "go_19x19": 722,
    "gardner_chess": 256,
    "chess": 512,
    "animal_shogi": 256,
    "shogi": 512,
}


@dataclasses.dataclass(frozen=True)
class PgxGame:
    """A game whose state leaves out the observation and the mask: a search stores one per node.

    It does not check moves. Callers take them from `TimeStep.legal`.
    """

    name: str

    @functools.cached_property
    def _env(self) -> Any:
        import pgx  # importing it starts JAX's back end

        return pgx.make(self.name)

    @functools.cached_property
    def _shapes(self) -> Any:
        return jax.eval_shape(self._env.init, jax.random.key(0))

    def __post_init__(self) -> None:
        # pgx builds tables as it is imported, which must not happen inside a trace.
        with jax.ensure_compile_time_eval():
            _ = self._env

    @property
    def spec(self) -> Spec:
        num_actions = len(self._shapes.legal_action_mask)
        return Spec(self._shapes.observation.shape, num_actions, 2, _LONGEST_GAME[self.name])

    def reset(self, key: Array) -> TimeStep:
        zero = jnp.float32(0)
        return _time_step(self._env.init(key), zero, zero + 1, first=True)

    def step(self, game: Any, key: Array, action: Array) -> TimeStep:
        before = game.replace(
            observation=jnp.zeros_like(self._shapes.observation),
            legal_action_mask=jnp.ones_like(self._shapes.legal_action_mask),
        )
        after = self._env.step(before, action, key)
        turn = jnp.where(after.current_player == before.current_player, 1, -1)
        discount = jnp.where(after.terminated, 0, turn).astype(jnp.float32)
        return _time_step(after, after.rewards[before.current_player], discount, first=False)


def _time_step(state: Any, reward: Array, discount: Array, first: bool) -> TimeStep:
    return TimeStep(
        obs=state.observation,
        legal=state.legal_action_mask,
        reward=reward,
        discount=discount,
        first=jnp.bool_(first),
        last=state.terminated,
        game=state.replace(observation=None, legal_action_mask=None),
    )
