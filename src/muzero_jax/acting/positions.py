"""Sets up positions from the moves that lead to them."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Game, TimeStep
from muzero_jax.envs.auto_reset import select
from muzero_jax.records.notation import Notation


def set_up(
    game: Game, notation: Notation, positions: Sequence[str], first_line: int = 1
) -> TimeStep:
    """A batch of positions, each with a move to make."""
    longest = game.spec.max_steps
    moves = np.full((len(positions), longest), -1, np.int32)

    def refuse(index: int, reason: str) -> UsageError:
        return UsageError(f"Line {first_line + index}, {positions[index][:60]!r}: {reason}")

    for index, position in enumerate(positions):
        try:
            actions = notation.parse(position)
        except UsageError as error:
            raise refuse(index, str(error)) from None
        if len(actions) > longest:
            raise refuse(index, f"no game lasts more than {longest} moves.")
        moves[index, : len(actions)] = actions

    step, illegal = _play(game, moves)
    illegal, over = np.asarray(illegal), np.asarray(step.last)
    for index in np.flatnonzero(illegal.any(axis=1) | over)[:1].tolist():
        if illegal[index].any():
            raise refuse(index, f"move {illegal[index].argmax() + 1} is not legal there.")
        raise refuse(index, "the game is over, so there is no move to find.")
    return step


@functools.partial(jax.jit, static_argnums=0)
def _play(game: Game, moves: Array) -> tuple[TimeStep, Array]:
    key = jax.random.key(0)

    def move(step: TimeStep, action: Array) -> tuple[TimeStep, Array]:
        wanted = (action >= 0) & ~step.last
        legal = step.legal[jnp.arange(len(action)), action]
        moved = jax.vmap(game.step, (0, None, 0))(step.game, key, jnp.maximum(action, 0))
        return select(wanted & legal, moved, step), wanted & ~legal

    step, illegal = lax.scan(move, jax.vmap(lambda _: game.reset(key))(moves), moves.T)
    return step, illegal.T
