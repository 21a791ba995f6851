"""Turns recorded games into rows of replay."""

import functools
import heapq
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from muzero_jax.acting.positions import begin, follow
from muzero_jax.core.batches import select
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Game, PyTree, Step, TimeStep
from muzero_jax.records.record import Record

# Results come from the records. With this komi a Go game that ends is never taken for a draw.
_KOMI = 0.5


class _Script(NamedTuple):
    """What each row holds, `[lanes, rows]`. Padding is a game with no move."""

    record: Any  # the number of the record that starts here, else -1
    action: Any
    value: Any
    left: Any  # moves until the game's end


def rows_per_lane(records: Sequence[Record], lanes: int) -> int:
    """The longest lane's rows: for each of its games, one a move and a `last` one."""
    return _deal(records, lanes)[1]


def recorded_rows(game: Game, records: Sequence[Record], lanes: int, steps: int) -> Iterator[Step]:
    """`[lanes, steps]` chunks. A lane is whole games, and then padding whose rows are all `last`.

    The policy is the move played, and the value the recorded outcome for the mover. A game that
    ends by the rules has its recorded outcome as the final reward. Any other ends as a truncation,
    whose last row is `settled`.
    """
    if steps < 1:
        raise UsageError(f"A chunk needs at least one step, not {steps}.")
    _check(game, records)
    return _chunks(game, records, _script(records, lanes, steps), steps)


def _check(game: Any, records: Sequence[Record]) -> None:
    name = getattr(getattr(getattr(game, "inner", game), "env", None), "id", None)
    for record in records:
        if record.game != name:
            raise UsageError(
                f"{record.source or 'A record'} has a game of {record.game}, not of {name}. "
                "Keep only the records whose `game` is the task's name."
            )
        if record.outcome is None:
            raise UsageError(
                f"{record.source or 'A record'} has a game with no result, so its values are "
                "unknown. Keep only the records whose `outcome` is not None."
            )


def _deal(records: Sequence[Record], lanes: int) -> tuple[list[tuple[int, int]], int]:
    """Each game's first row and lane, in the lane that is shortest so far."""
    if lanes < 1:
        raise UsageError(f"Rows need at least one lane, not {lanes}.")
    ends, places = [(0, lane) for lane in range(lanes)], []
    for record in records:
        row, lane = ends[0]
        places.append(heapq.heapreplace(ends, (row + len(record.actions) + 1, lane)))
    return places, max(ends)[0]


def _script(records: Sequence[Record], lanes: int, steps: int) -> _Script:
    places, length = _deal(records, lanes)
    shape = lanes, -(-length // steps) * steps
    script = _Script(
        np.full(shape, -1, np.int32),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.int32),
    )
    for number, (record, (row, lane)) in enumerate(zip(records, places, strict=True)):
        plies = np.arange(len(record.actions) + 1)
        script.record[lane, row] = number
        script.action[lane, row + plies[:-1]] = record.actions
        # In these games the sides always alternate, if need be with a pass.
        script.value[lane, row + plies] = (record.outcome or 0) * (1 - 2 * (plies % 2))
        script.left[lane, row + plies] = plies[::-1]
    return script


def _chunks(game: Game, records: Sequence[Record], script: _Script, steps: int) -> Iterator[Step]:
    # Setting up costs as much to compile as a move, so it is left out where no record needs it.
    example: Any = next((record.start for record in records if record.start is not None), None)
    set_up = np.array([record.start is not None for record in records] + [False])
    now = _usual_start(game, len(script.left))
    for first in range(0, script.left.shape[1], steps):
        chunk = _Script(*(field[:, first : first + steps].T for field in script))
        starts = None
        if example is not None:
            boards = [np.tile(x, (*chunk.left.shape, *[1] * np.ndim(x))) for x in example]
            for step, lane in np.argwhere(set_up[chunk.record]):
                for board, x in zip(boards, records[chunk.record[step, lane]].start, strict=True):
                    board[step, lane] = x
            starts = set_up[chunk.record], type(example)(*boards)
        now, rows = _play(game, now, chunk, starts)
        yield rows


@functools.partial(jax.jit, static_argnums=(0, 1))
def _usual_start(game: Game, lanes: int) -> TimeStep:
    return jax.vmap(lambda: begin(game, None, _KOMI), axis_size=lanes)()


@functools.partial(jax.jit, static_argnums=0)
def _play(game: Any, now: TimeStep, script: _Script, starts: PyTree) -> tuple[TimeStep, Step]:
    usual = _usual_start(game, len(now.last))

    def move(now: TimeStep, inputs: tuple[_Script, PyTree]) -> tuple[TimeStep, Step]:
        (_, action, value, left), start = inputs
        last = left == 0
        if start is not None:
            wanted, boards = start
            place = jax.vmap(lambda board: begin(game, board, _KOMI))
            now = lax.cond(wanted.any(), lambda: select(wanted, place(boards), now), lambda: now)
        if hasattr(game, "own_action"):
            action = jax.vmap(game.own_action)(now.legal, action)
        then = jax.vmap(functools.partial(follow, game))(now.game, action)
        # A game that was won did not end by one of our draws, even if it stops on one.
        ends = (left == 1) & then.last & ((then.reward != 0) | (value == 0))
        played = (jnp.arange(now.legal.shape[-1]) == action[:, None]) & ~last[:, None]
        row = Step(
            obs=now.obs,
            legal=now.legal | played,  # the record's rules may allow what our superko does not
            last=last,
            action=action,
            policy=played.astype(jnp.float32),
            value=value,
            reward=jnp.where(ends, value, 0),
            discount=jnp.where(last | ends, 0, -1).astype(jnp.float32),
        )
        return select(last, usual, then), row

    now, rows = lax.scan(move, now, (script, starts))
    return now, jax.tree.map(lambda x: x.swapaxes(0, 1), rows)
