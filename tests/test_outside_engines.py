"""Other engines as opponents."""

import contextlib
import math
import os
import shlex

import numpy as np
import pytest
from engines import GO, installed, turn

from muzero_jax import UsageError
from muzero_jax.acting.matches.outside import outside_seat
from muzero_jax.acting.matches.seats import Ending
from muzero_jax.envs.config import Board
from muzero_jax.records.sheets import sheet_for


def fake(tmp_path, protocol, on_move, more=""):
    """A seat for a shell script, which notes each of its processes and all that it is told."""
    script = tmp_path / "an engine"
    otherwise = "printf '=\\n\\n'" if protocol == "gtp" else ":"
    script.write_text(f"""#!/bin/sh
cd {shlex.quote(str(tmp_path))}; echo $$ >> started
while read -r line; do echo "$line" >> heard; case "$line" in
  uci|usi) echo "option name Skill Level type spin"; echo "${{line}}ok";;
  isready) echo readyok;;
  go*|genmove*) {on_move};;
  list_commands) printf '= genmove\\nfinal_status_list\\n\\n';;
  final*) printf '= C3\\n\\n';;
  quit) exit;;
  *) {otherwise};;
esac; done
""")
    script.chmod(0o755)
    env, name = {"gtp": (GO, "go_5x5"), "uci": (Board("chess"), "chess")}.get(
        protocol, (Board("shogi"), "shogi")
    )
    return outside_seat(protocol, f"{shlex.quote(str(script))} {more}", env, name)


def processes(tmp_path):
    """How many were started, and how many of those are left."""
    started = (tmp_path / "started").read_text().split()
    left = 0
    for number in started:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(number), 0)
            left += 1
    return len(started), left


@pytest.mark.parametrize(
    ("protocol", "on_move", "ending"),
    [
        ("uci", "echo out of memory >&2; exit 3", "exited with status 3, saying 'out of memory'."),
        ("uci", "echo bestmove e2e5", "played 'e2e5', which is illegal."),
        ("uci", "echo bestmove 0000", "played '0000', which is illegal."),
        ("uci", "echo bestmove resign", "answered 'resign', which UCI does not have."),
        ("usi", "echo bestmove resign", "resigned."),
        ("gtp", "printf '= Resign\\n\\n'", "resigned."),
        ("gtp", "echo hello", "answered 'genmove b' with 'hello'."),
        ("gtp", "printf '? tired\\n\\n'", "refused 'genmove b': 'tired'."),
        ("gtp", "printf '= a5\\n\\n'", "played 'A5', which is illegal."),
    ],
)
def test_an_engine_that_fails_ends_its_game_with_the_reason(tmp_path, protocol, on_move, ending):
    with contextlib.closing(fake(tmp_path, protocol, on_move)) as seat:
        endings = seat.choose(turn([], [], legal=np.arange(5000) > 0))
    assert endings == [Ending(ending, resigned=ending == "resigned.")] * 2
    assert processes(tmp_path)[1] == 0


def test_an_engine_that_always_hangs_is_given_up(tmp_path):
    with contextlib.closing(fake(tmp_path, "uci", "exec sleep 600")) as seat:
        seat.terms.patience = 0.2
        endings = seat.choose(turn(*[[]] * 100))
    assert endings[0] == Ending("did not answer 'go movetime 100' within 0.3 seconds.")
    assert endings[3].reason.startswith("was given up after failing 3 times")
    assert not any(ending.resigned for ending in endings)
    assert processes(tmp_path)[0] <= 3
    assert processes(tmp_path)[1] == 0


def test_an_engine_is_restarted_with_its_options_for_the_next_game(tmp_path):
    once = "if [ -e died ]; then echo bestmove e2e4; else : > died; exit; fi"
    more = "'option.skill level=0' go.depth=2"
    with contextlib.closing(fake(tmp_path, "uci", once, more)) as seat:
        ending, move = seat.choose(turn([], []))
    assert (ending, move) == (Ending("exited with status 0."), sheet_for("chess").action("e2e4"))
    heard = (tmp_path / "heard").read_text().splitlines()
    assert heard.count("setoption name skill level value 0") == heard.count("go depth 2") == 2
    with pytest.raises(UsageError, match="Did you mean 'Skill Level'"):
        fake(tmp_path, "uci", once, "option.SkillLevel=0")
    assert processes(tmp_path) == (3, 0)


def test_a_pass_that_leaves_dead_stones_is_not_scored(tmp_path):
    with contextlib.closing(fake(tmp_path, "gtp", "printf '= PASS\\n\\n'")) as seat:
        with_dead, without = seat.choose(turn([12], [0]))
    assert with_dead.reason.startswith("passed without capturing C3")
    assert without == 25
    assert {"boardsize 5", "komi 7.5"} <= set((tmp_path / "heard").read_text().splitlines())


@pytest.mark.parametrize(
    ("protocol", "command", "message"),
    [
        ("uci", "true", "cannot play go_5x5"),
        ("gtp", "no-such-engine; true", "There is no program 'no-such-engine;'"),
        ("gtp", "false", "exited with status 1"),
        ("gtp", "true 'open", "No closing quotation"),
        ("gtp", " ", "Give the engine's command"),
    ],
)
def test_an_engine_that_cannot_play_is_a_usage_error(protocol, command, message):
    with pytest.raises(UsageError, match=message):
        outside_seat(protocol, command, GO, "go_5x5")


@pytest.mark.parametrize("seconds", [0, -1, math.nan, math.inf])
def test_an_engine_needs_a_finite_time(seconds):
    with pytest.raises(UsageError, match="seconds for a move"):
        outside_seat("gtp", "true", GO, "go_5x5", seconds)


@pytest.mark.skipif(not installed("stockfish"), reason="stockfish is not installed")
def test_stockfish_finds_the_fools_mate():
    sheet = sheet_for("chess")
    for move in ("f2f3", "e7e5", "g2g4"):
        sheet.push(sheet.action(move))
    seat = outside_seat("uci", "stockfish", Board("chess"), "chess", 0.05)
    with contextlib.closing(seat):
        (action,) = seat.choose(turn(sheet.actions))
    assert sheet.name(action) == "d8h4"
