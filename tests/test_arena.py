import json

import numpy as np
import pytest
from runs import saved_run, untrained
from sgfmill import sgf

import muzero_jax
from muzero_jax.acting.matches.arena import play_match
from muzero_jax.acting.matches.elo import elo_interval, fit_ratings
from muzero_jax.acting.matches.opponents import standard_seat
from muzero_jax.acting.matches.saved_games import GameFolder
from muzero_jax.acting.matches.seats import Ending
from muzero_jax.cli import main
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board
from muzero_jax.training.storage.checkpoints import _most_crowded

TICTACTOE = make_task(Board("tic_tac_toe"))


class Scripted:
    """Plays the first legal move, unless `instead` gives another answer for a game's number."""

    def __init__(self, name="first", instead=None):
        self.name, self.instead, self.asked = name, instead or {}, 0

    def choose(self, turn):
        self.asked += len(turn.games)
        firsts = turn.step.legal.argmax(-1).tolist()
        return [self.instead.get(game, move) for game, move in zip(turn.games, firsts, strict=True)]


def test_sides_alternate_and_each_is_asked_only_on_its_turn():
    ours, theirs = Scripted(), Scripted()
    match = play_match(TICTACTOE, ours, theirs, 5, opening_moves=0)
    assert [game.actions for game in match.games] == [[0, 1, 2, 3, 4, 5, 6]] * 5
    assert [game.score for game in match.games] == [1, -1, 1, -1, 1]
    assert (match.wins, match.draws, match.losses, match.distinct_games) == (3, 0, 2, 1)
    assert (ours.asked, theirs.asked) == (3 * 4 + 2 * 3, 3 * 3 + 2 * 4)


def test_pairs_share_an_opening_and_differ_from_other_pairs():
    match = play_match(TICTACTOE, Scripted(), Scripted(), 40, opening_moves=2)
    games = [tuple(game.actions) for game in match.games]
    assert games[::2] == games[1::2]
    assert match.wins == match.losses
    assert match.distinct_games == len(set(games)) > 10


def test_a_failed_engine_is_reported_and_only_a_resignation_is_scored():
    answers = {1: Ending("it hung."), 2: 99, 3: Ending("it resigned.", resigned=True)}
    match = play_match(TICTACTOE, Scripted(), Scripted("rival", answers), 6, opening_moves=0)
    assert [game.score for game in match.games] == [None, None, 1, -1, 1, -1]
    assert match.aborted == [
        {"game": 1, "reason": "rival: it hung."},
        {"game": 2, "reason": "rival: move 1 is not legal by our rules."},
    ]
    assert (match.wins, match.losses, match.elo) == (2, 2, 0)
    dead = Scripted("rival", dict.fromkeys(range(7), Ending("it died.")))
    with pytest.raises(muzero_jax.UsageError, match="rival: it died"):
        play_match(TICTACTOE, Scripted(), dead, 6)


def test_rollouts_never_lose_tictactoe_to_random_moves():
    uct, random = (standard_seat(x, None, TICTACTOE, 40, 0) for x in ("rollouts:800", "random"))
    match = play_match(TICTACTOE, uct, random, 40, opening_moves=0)
    assert match.losses == 0
    assert match.wins >= 32


def test_saved_games_name_the_winner_by_colour(tmp_path):
    env = Board("go_9x9", size=3)
    task = make_task(env)
    folder = GameFolder.at(tmp_path, env, task, ("us]", "them"))
    quitter = Scripted("them", dict.fromkeys((1, 2), Ending("it resigned.", resigned=True)))
    play_match(task, Scripted(), quitter, 2, opening_moves=2, on_game=folder.save)
    first, second = (sgf.Sgf_game.from_bytes(x.read_bytes()) for x in sorted(tmp_path.iterdir()))
    assert (first.get_player_name("b"), first.get_winner()) == ("us]", "b")
    assert (second.get_player_name("w"), second.get_winner()) == ("us]", "w")
    with pytest.raises(muzero_jax.UsageError, match="new or empty"):
        GameFolder.at(tmp_path, env, task, ("us", "them"))


def test_agents_with_different_histories_can_meet():
    match = untrained(agent__history=3).match(untrained(), 6, simulations=0)
    assert match.wins + match.draws + match.losses == 6


def test_a_ladder_and_earlier_agents(tmp_path, capsys):
    run = str(saved_run(tmp_path / "run@1"))  # whose two agents have the same weights
    options = ["--games", "40", "--simulations", "0", "--json"]
    assert main(["ladder", run, *options]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["iteration"], second["iteration"]) == (1, 2)
    assert first["elo_low"] < second["elo"] < first["elo_high"]
    assert main(["eval", run, "--opponent", f"{run}@1", *options]) == 0
    assert json.loads(capsys.readouterr().out)["elo"] == 0
    for opponent, message in {f"{run}@7": "Choose from: 1, 2", "rollouts:0": "from 1"}.items():
        assert main(["eval", run, "--opponent", opponent]) == 2
        assert message in capsys.readouterr().err


def test_kept_agents_stay_evenly_spread():
    kept = []
    for number in range(1, 1001):
        kept.append(number)
        if len(kept) > 24:
            kept.pop(_most_crowded(kept))
    assert (kept[0], kept[-1]) == (1, 1000)
    assert np.diff(kept).max() <= 2 * 1000 / 23


def test_elo():
    # Wilson's interval is 65.7% to 82.5%.
    assert elo_interval(75, 100) == pytest.approx((190.8, 112.9, 268.8), abs=0.2)
    assert np.isfinite(elo_interval(40, 40)).all()
    # Odds of 3 to 1 at each step, and so 9 to 1 across both.
    elo, radius = fit_ratings(np.array([[0, 25, 10], [75, 0, 25], [90, 75, 0]]))
    assert elo == pytest.approx([0, 190.85, 381.7], abs=0.1)
    assert 0 == radius[0] < radius[1] < radius[2]
    assert np.isfinite(fit_ratings(np.array([[0, 0, 0], [64, 0, 0], [64, 64, 0]]))).all()
