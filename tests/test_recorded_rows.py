"""Training rows from game records."""

import jax
import numpy as np
import pytest

from muzero_jax.acting.recorded import recorded_rows, rows_per_lane
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.boards import board_task
from muzero_jax.envs.config import Board
from muzero_jax.records.reading import Record
from muzero_jax.records.sheets import GoSheet


def rows_of(game, records, lanes, steps):
    chunks = list(recorded_rows(game, records, lanes, steps))
    return jax.tree.map(lambda *x: np.concatenate(x, 1), *chunks)


def test_rows_follow_the_time_convention():
    game = board_task(Board("go_9x9", size=2, komi=0.0)).game
    handicap = GoSheet(2, black=[1], white_first=True).start
    records = [
        Record("go_2x2", None, [0, 3, 1], 1.0),  # resigned
        # It repeats a position with move 7, and goes on past two passes and the cap of 8 moves.
        Record("go_2x2", None, [0, 3, 1, 2, 0, 1, 0, 4, 4, 3, 4, 4], -1.0),
        Record("go_2x2", handicap, [2, 4, 4], 1.0),  # the board says a tie
    ]
    rows = rows_of(game, records, 2, 5)
    assert (rows_per_lane(records, 2), rows.last.shape) == (13, (2, 15))
    assert [np.flatnonzero(x).tolist() for x in rows.last] == [[3, *range(7, 15)], [12, 13, 14]]
    assert rows.value[0].tolist() == [1, -1, 1, -1, 1, -1, 1, -1] + [0] * 7
    assert rows.discount[0, :8].tolist() == [-1, -1, -1, 0, -1, -1, 0, 0]
    assert rows.discount[1, :12].tolist() == [-1] * 11 + [0]
    assert (np.argwhere(rows.reward).tolist(), rows.reward.sum()) == ([[0, 6], [1, 11]], 2)
    assert rows.action[1, :12].tolist() == records[1].actions
    np.testing.assert_array_equal(rows.policy, np.eye(5)[rows.action] * ~rows.last[..., None])
    assert (rows.legal >= rows.policy).all()
    assert rows.legal[1, 10].tolist() == [False, False, True, False, True]  # 1 would repeat
    # White, to move, sees Black's stone in the opponent's plane.
    assert np.argwhere(rows.obs[0, 4, ..., :16]).tolist() == [[0, 1, 1]]
    assert rows.obs[0, 4, ..., 16].all()
    assert rows.obs[0, 3, ..., :2].reshape(4, 2).tolist() == [[0, 1], [0, 1], [0, 0], [1, 0]]


def test_rows_refuse_to_invent_a_value_or_to_mix_games():
    game = board_task(Board("go_9x9", size=2, komi=0.0)).game
    with pytest.raises(UsageError, match="no result"):
        recorded_rows(game, [Record("go_2x2", None, [0], None)], 1, 1)
    with pytest.raises(UsageError, match="go_9x9, not of go_2x2"):
        recorded_rows(game, [Record("go_9x9", None, [0], 1.0)], 1, 1)
