"""Sets up positions, and follows games that somebody else referees."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from muzero_jax.core.batches import select
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Game, PyTree, TimeStep
from muzero_jax.records.notation import MoveList, Notation
from muzero_jax.records.sheets import SetUp

Refuse = Callable[[int, str], UsageError]


def begin(game: Any, start: SetUp | None, komi: ArrayLike | None = None) -> TimeStep:
    """One built-in game's first step. A `start` of None is the usual one. Only Go reads `komi`."""
    return _firm(game.begin(start, komi))


def follow(game: Any, state: PyTree, action: ArrayLike) -> TimeStep:
    """Makes one game's move, even after one of our endings or against superko.

    `reward`, `discount` and `last` report what our rules say of the move. The rest is ready for a
    search, with its real mask and room before the move cap, unless the mover has no move at all.
    """
    return _firm(game.follow(state, jnp.asarray(action)))


def _firm(step: TimeStep) -> TimeStep:
    # Some of pgx's leaves are weakly typed only now and then, which would recompile their readers.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), step)


def set_up(
    game: Game, notation: Notation, positions: Sequence[str], first_line: int = 1
) -> TimeStep:
    """A batch of positions, each with a move to make. An empty string is the start."""

    def refuse(index: int, reason: str) -> UsageError:
        return UsageError(f"Line {first_line + index}, {positions[index][:60]!r}: {reason}")

    parsed: list[Any] = []
    for index, position in enumerate(positions):
        try:
            parsed.append(notation.parse(position))
        except UsageError as error:
            raise refuse(index, str(error)) from None
    step = (_from_moves if isinstance(notation, MoveList) else _from_boards)(game, parsed, refuse)
    for index in np.flatnonzero(step.last).tolist():
        raise refuse(index, "the game is over, so there is no move to find.")
    return step


def _from_boards(game: Game, boards: list[Any], refuse: Refuse) -> TimeStep:
    step, king_en_prise = _place(game, jax.tree.map(lambda *x: np.stack(x), *boards))
    for index in np.flatnonzero(king_en_prise).tolist():
        raise refuse(index, "the side that is not to move is in check.")
    return step


def _from_moves(game: Game, games: list[Any], refuse: Refuse) -> TimeStep:
    longest = game.spec.max_steps
    moves = np.full((len(games), longest), -1, np.int32)
    for index, actions in enumerate(games):
        if len(actions) > longest:
            raise refuse(index, f"no game lasts more than {longest} moves.")
        moves[index, : len(actions)] = actions
    step, illegal = _play(game, moves)
    for index, move in np.argwhere(illegal).tolist():
        raise refuse(index, f"move {move + 1} is not legal there.")
    return step


@functools.partial(jax.jit, static_argnums=0)
def _place(game: Any, boards: SetUp) -> tuple[TimeStep, Array]:
    step = jax.vmap(game.begin)(boards)
    # Shogi in the paper's encoding wraps both the game and its state.
    env, states = getattr(game, "inner", game).env, getattr(step.game, "inner", step.game)
    return step, jax.vmap(env.can_take_king)(states)


@functools.partial(jax.jit, static_argnums=0)
def _play(game: Game, moves: Array) -> tuple[TimeStep, Array]:
    key = jax.random.key(0)

    def move(time: Array, carry: tuple[TimeStep, Array]) -> tuple[TimeStep, Array]:
        (step, illegal), action = carry, moves[:, time]
        wanted = (action >= 0) & ~step.last
        legal = step.legal[jnp.arange(len(action)), action]
        moved = jax.vmap(game.step, (0, None, 0))(step.game, key, jnp.maximum(action, 0))
        return select(wanted & legal, moved, step), illegal.at[:, time].set(wanted & ~legal)

    start = jax.vmap(lambda _: game.reset(key))(moves), jnp.zeros(moves.shape, bool)
    return lax.fori_loop(0, jnp.max(jnp.sum(moves >= 0, axis=1)), move, start)
