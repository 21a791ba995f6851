"""The thinker, and our Go engine."""

import contextlib
import io
import math
import threading

import jax
import numpy as np
import pytest
from engines import GO, compilations, installed, turn
from runs import untrained
from sgfmill.common import format_vertex

from muzero_jax import NonFiniteError
from muzero_jax.acting.matches.outside import outside_seat
from muzero_jax.play.engines.budget import Budget
from muzero_jax.play.engines.console import LONGEST_LINE, Console
from muzero_jax.play.engines.go_game import handicap_points
from muzero_jax.play.engines.gtp import Gtp
from muzero_jax.play.position import Position
from muzero_jax.play.thinker import Thinker
from muzero_jax.records.sheets import GoSheet


def gtp(thinker, *commands):
    """Each command's answer, without the blank line that ends it."""
    script = b"\n".join(x if isinstance(x, bytes) else x.encode() for x in commands)
    sink = io.BytesIO()
    Gtp(Console(io.BytesIO(script), sink), lambda: thinker, Budget(8)).serve()
    text = sink.getvalue().decode()
    assert text.endswith("\n\n")
    return [answer.strip() for answer in text[:-2].split("\n\n")]


def plays(moves):
    return [f"play {move}" for move in moves.split(",")]


# The tests that share a compiled thinker are one test, since workers share no fixtures.


def test_alphazero_thinks_and_speaks_gtp_without_compiling(tmp_path):
    thinker = Thinker(untrained("alphazero-go9", env__size=5), capacity=300, leaves=4)
    with compilations() as seen:
        check_limits(thinker)
        check_the_kept_subtree(thinker)
        check_gtp_syntax(thinker)
        check_gtp_rules(thinker, tmp_path)
        check_gtp_thinking(thinker)
        if installed("gnugo"):
            check_a_game_against_gnugo(thinker)
        check_a_broken_network(thinker)
    assert seen == []
    with compilations() as seen:
        jax.jit(lambda x: x + 1)(1)
    assert seen


def check_limits(thinker):
    position, stop = Position(thinker.agent), threading.Event()
    alone = thinker.think(position, 0)
    assert (alone.visits, len(alone.moves)) == (0, 26)
    assert sum(edge.prior for edge in alone.moves) == pytest.approx(1)
    assert alone.moves[0].prior == max(edge.prior for edge in alone.moves)
    assert thinker.think(position).simulations == 2  # the run's own
    assert thinker.think(position, 35).visits == 37
    assert thinker.think(position, seconds=0.0).simulations == 0
    full = thinker.think(position, seconds=math.inf)
    assert (full.simulations, full.visits) == (263, 300)
    assert thinker.think(position, 10).action == full.action
    narrowed = thinker.think(position, 20, among=[3, 4])
    assert (narrowed.visits, {edge.action for edge in narrowed.moves}) == (20, {3, 4})
    stopped = thinker.think(position, None, math.inf, stop, lambda _: stop.set(), report_every=0)
    assert stopped.visits == 1


def check_the_kept_subtree(thinker):
    """Every node's value from the network must belong to the position that its moves lead to."""
    position = Position(thinker.agent)
    thinker.forget()
    before = thinker.think(position, 300)
    reply = before.nodes.children(before.moves[0].node)[0]
    position.push(before.action)
    position.push(reply.action)
    kept = thinker.think(position, seconds=0.0)
    assert kept.visits == reply.visits - 1 > 2
    assert [(x.action, x.visits, x.q) for x in kept.nodes.children()] == [
        (x.action, x.visits, x.q) for x in before.nodes.children(reply.node)
    ]
    nodes = thinker.think(position, 100).nodes

    def walk(node):
        children = nodes.children(node)
        assert len({edge.action for edge in children}) == len(children)
        if position.outcome is None:
            assert nodes.records["visits"][node] == 1 + sum(edge.visits for edge in children)
            alone = thinker.think(position, 0)
            assert nodes.records["raw_value"][node] == pytest.approx(alone.value, abs=1e-4)
            priors = {edge.action: edge.prior for edge in alone.moves}
            for edge in children:
                assert edge.prior == pytest.approx(priors[edge.action], abs=1e-4)
                position.push(edge.action)
                walk(edge.node)
                position.undo()

    walk(0)
    other_komi = GoSheet(5, 0.5)
    for action in position.sheet.actions:
        other_komi.push(action)
    assert thinker.think(Position(thinker.agent, other_komi), 5).visits == 5


def check_gtp_syntax(thinker):
    exchanges = [
        (b"\xef\xbb\xbf7 protocol_version # a comment\r", "=7 2"),
        ("\n  # nothing\n\tknown_command\tundo", "= true"),
        ("known_command fly", "= false"),
        ("8 fly", "?8 unknown command"),
        ("9", "?9 unknown command"),
        (b"play \xff\xfe C3", "? syntax error"),
        ("play b " + "x" * 2 * LONGEST_LINE, "? unknown command"),
        ("play b", "? syntax error"),
        ("play b C3 C4", "? syntax error"),
        ("play b K9", "? illegal move"),
        ("komi nan", "? syntax error"),
        ("kgs-time_settings sundial", "? syntax error"),
        ("lz-analyze b soon", "? syntax error"),
        ("boardsize 19", "? unacceptable size"),
        ("boardsize 5", "="),
        ("undo", "? cannot undo"),
        ("quit\nname", "="),
    ]
    commands, answers = zip(*exchanges, strict=True)
    assert gtp(thinker, *commands) == list(answers)


def check_gtp_rules(thinker, tmp_path):
    ko = plays("b A2,w B2,b pass,w C1,b B1,w A1")
    answers = gtp(thinker, *ko, *plays("b B1,b A2,b E5,w E4,b B1"), "undo", "showboard")
    assert answers[:-1] == ["="] * 6 + ["? illegal move"] * 2 + ["="] * 4
    assert answers[-1].splitlines()[4:6] == ["2  #  o  .  .  .", "1  o  .  o  .  ."]
    assert gtp(thinker, *plays("w A2,w B1,b A1"))[-1] == "? illegal move"  # suicide

    wall = plays("B c1,BLACK c2,b C3,b C4,b C5,w D3")  # Black has 15 points and White 1
    scores = gtp(thinker, *wall, "final_score", "komi 14", "final_score", "undo", "final_score")
    assert scores[6:] == ["= B+6.5", "=", "= 0", "=", "= B+11"]
    # White has passed, so passing wins at once. With a larger komi it loses.
    position = Position(thinker.agent, GoSheet(5, 7.5, [12], white_first=True))
    position.push("pass")
    assert thinker.think(position, 50, among=[0, 25]).move == "pass"
    position.push("pass")
    assert (position.outcome, position.mover, len(position.legal)) == (-1.0, 0, 25)
    position = Position(thinker.agent, GoSheet(5, 30, [12], white_first=True))
    position.push("pass")
    assert thinker.think(position, 5, among=[25]).value == -1

    answers = gtp(
        thinker,
        "fixed_handicap 2",  # GTP has no points for 5x5
        "set_free_handicap B2 B2",
        "set_free_handicap B2 D4",
        "undo",
        "place_free_handicap 2",
        "clear_board",
        "place_free_handicap 3",
    )
    assert answers[:6] == [
        "? invalid number of stones", "? bad vertex list", "=", "? cannot undo",
        "? board not empty", "=",
    ]  # fmt: skip
    assert len(set(answers[6].split()[1:]) - {"pass"}) == 3

    good, bad = tmp_path / "good.sgf", tmp_path / "bad.sgf"
    good.write_text("\ufeff(;SZ[5]KM[0,5];AB[aa][bb];W[cc];B[dd];W[ee])", "utf-8")
    bad.write_text("(;SZ[5];B[cc];W[cc])")
    answers = gtp(thinker, f"loadsgf {good} 3", f"loadsgf {bad}", "final_score")
    assert answers == ["=", "? cannot load file: move 2, C3, is on an occupied point", "= B+1.5"]
    lists = [f"final_status_list {status}" for status in ("alive", "dead", "asleep")]
    answers = gtp(thinker, f"loadsgf {good} 2", *lists)
    assert answers[1:] == ["= C3\nB4\nA5", "=", "? syntax error"]


def check_gtp_thinking(thinker):
    answers = gtp(
        thinker,
        *plays("b pass,w pass"),  # our game is over, and the controller's goes on
        "time_settings 60 10 5",
        "time_left w 0 0",
        "reg_genmove b",
        "final_score",
        "genmove w",
        "3 lz-analyze b interval 5",
        "undo",
    )
    assert answers[5] == "= W+7.5"
    assert {answers[4][2:], answers[6][2:]} <= {*map(GoSheet(5).name, range(26))}
    opening, *_, line = answers[7].splitlines()
    words = line.split()
    assert (opening, answers[8]) == ("=3 ", "=")
    assert words[1:15:2] == ["move", "visits", "winrate", "prior", "lcb", "order", "pv"]
    assert words[2] == words[14]
    opening, line, move = gtp(thinker, "lz-genmove_analyze b 1000")[0].splitlines()
    assert (opening, move) == ("= ", f"play {line.split()[2]}")
    # Neither the cap of 50 moves nor two passes stop it.
    answers = gtp(thinker, *plays("b pass,w pass") * 30, "play b C3", "genmove w")
    assert answers[-1][0] == "="


def check_a_game_against_gnugo(thinker):
    command = "gnugo --mode gtp --level 1 --never-resign --positional-superko --chinese-rules"
    position = Position(thinker.agent)
    with contextlib.closing(outside_seat("gtp", command, GO, "go_5x5")) as seat:
        script = []
        while position.outcome is None:
            if position.mover:
                move = gtp(thinker, *script, "genmove w")[-1][2:]
            else:
                (move,) = seat.choose(turn(position.sheet.actions, legal=position.step.legal[0]))
            position.push(move)
            script.append(f"play {'wb'[position.mover]} {position.sheet.names[-1]}")
    assert position.outcome == 1
    assert gtp(thinker, *script, "final_score")[-1].startswith("= B+")


def check_a_broken_network(thinker):
    thinker.use(jax.tree.map(lambda x: np.full(x.shape, np.nan, x.dtype), thinker.agent.params))
    with pytest.raises(NonFiniteError):
        thinker.think(Position(thinker.agent), 0)
    assert gtp(thinker, "genmove b", "name")[0].startswith("? The network gave a non-finite")


def test_fixed_handicaps_are_those_of_the_specification():
    def named(size, count):
        return " ".join(map(format_vertex, handicap_points(size, count)))

    assert named(19, 3) == "D4 Q16 D16"
    assert named(19, 7) == "D4 Q16 D16 Q4 D10 Q10 K10"
    assert named(19, 8) == "D4 Q16 D16 Q4 D10 Q10 K4 K16"
    assert named(9, 5) == "C3 G7 C7 G3 E5"
