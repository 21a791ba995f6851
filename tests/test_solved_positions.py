"""The solved Connect Four positions, against pgx's rules."""

import csv
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pgx
import pytest

FILE = Path(__file__).parent.parent / "benchmarks" / "connect_four_solved.csv"


@pytest.fixture(scope="module")
def solved():
    """The file's outcomes, the game in each position, and the game after each further move."""
    rows = list(csv.reader(FILE.read_text().splitlines()))[1:]
    outcomes = np.array([[float(x or "nan") for x in row[1:]] for row in rows])
    moves = np.array([[int(c) - 1 for c in row[0].ljust(42, "0")] for row in rows])
    env = pgx.make("connect_four")

    def move(game, action):
        after = env.step(game, action)
        return jax.tree.map(lambda a, b: jax.lax.select(action >= 0, a, b), after, game), None

    def look_ahead(moves):
        game, _ = jax.lax.scan(move, env.init(jax.random.key(0)), moves)
        each_column = jax.vmap(env.step, (None, 0))
        after = each_column(game, np.arange(7))
        replied = jax.vmap(each_column, (0, None))(after, np.arange(7))
        mover = game.current_player
        return {
            "board": game.observation,
            "over": game.terminated,  # as it is after an illegal move
            "legal": game.legal_action_mask,
            "wins": after.rewards[:, mover] > 0,
            "can_be_beaten": (replied.rewards[:, :, mover] < 0).any(axis=1),
        }

    return SimpleNamespace(
        outcomes=outcomes, **jax.device_get(jax.jit(jax.vmap(look_ahead))(moves))
    )


def test_games_are_legal_and_unfinished_with_an_outcome_for_each_open_column(solved):
    assert not solved.over.any()
    np.testing.assert_array_equal(np.isin(solved.outcomes, (-1, 0, 1)), solved.legal)


def test_positions_differ_even_when_mirrored(solved):
    assert len({min(x.tobytes(), x[:, ::-1].tobytes()) for x in solved.board}) == 4000


def test_the_choice_matters_and_is_never_a_win_in_one(solved):
    assert (np.nanmax(solved.outcomes, axis=1) > np.nanmin(solved.outcomes, axis=1)).all()
    assert not solved.wins.any()


def test_a_move_that_allows_a_win_in_one_loses(solved):
    assert set(solved.outcomes[solved.can_be_beaten]) == {-1}
    assert ((solved.legal & ~solved.can_be_beaten).sum(axis=1) == 1).sum() == 1120
