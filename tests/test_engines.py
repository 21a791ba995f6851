"""The thinker, our engines with real clients, and other engines as opponents."""

import contextlib
import dataclasses
import io
import math
import os
import queue
import shlex
import shutil
import sys
import threading

import chess
import chess.engine
import jax
import numpy as np
import pytest
from runs import saved_run, tiny, untrained
from sgfmill.common import format_vertex

from muzero_jax import NonFiniteError, TrainedAgent, UsageError, preset
from muzero_jax.acting.matches.outside import outside_seat
from muzero_jax.acting.matches.seats import Ending, Turn
from muzero_jax.cli import main
from muzero_jax.core.types import TimeStep
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board
from muzero_jax.play.engines.budget import Budget
from muzero_jax.play.engines.clock import Clock, Overtime
from muzero_jax.play.engines.console import LONGEST_LINE, Console
from muzero_jax.play.engines.go_game import handicap_points
from muzero_jax.play.engines.gtp import Gtp
from muzero_jax.play.engines.orders import Order
from muzero_jax.play.engines.universal import USI, Universal
from muzero_jax.play.position import Position
from muzero_jax.play.thinker import Thinker
from muzero_jax.records.sheets import GoSheet, sheet_for
from muzero_jax.training.storage.run_folder import RunFolder

GO = Board("go_9x9", size=5)


def installed(program):
    return shutil.which(program) or shutil.which(program, path="/usr/games")


@contextlib.contextmanager
def compilations():
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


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


def turn(*games, legal=None):
    legal = np.ones(5000, bool) if legal is None else legal
    step = TimeStep(None, np.stack([legal] * len(games)), *[None] * 5)
    return Turn(list(range(len(games))), [list(moves) for moves in games], step, 0)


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


class Usi:
    """Our engine in a thread, behind real pipes."""

    def __init__(self, thinker):
        reading, writing = os.pipe()
        self._pipes = os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=0)
        self.said = queue.Queue()
        engine = Universal(USI, Console(self._pipes[0], self), lambda: thinker, Budget())
        self._thread = threading.Thread(target=engine.serve)
        self._thread.start()

    def write(self, text):
        for line in text.decode().splitlines():
            self.said.put(line)

    def flush(self):
        pass

    def ask(self, commands, until="bestmove"):
        self._pipes[1].write(commands.encode(errors="surrogateescape") + b"\n")
        lines = [self.said.get(timeout=120)]
        while not lines[-1].startswith(until):
            lines.append(self.said.get(timeout=120))
        return lines

    def close(self):
        self._pipes[1].close()
        self._thread.join()
        self._pipes[0].close()


def test_a_position_gives_an_agent_its_history_and_knows_the_outcome():
    position = Position(untrained(agent__history=2))
    empty = position.step.obs.frames[:, 1]
    position.push("5")
    assert position.step.obs.actions.tolist() == [[-1, 4]]
    np.testing.assert_array_equal(position.step.obs.frames[:, 0], empty)
    assert position.names_along([0, 1, 0, 2]) == ["1", "2"]
    with pytest.raises(UsageError, match="5 is not legal"):
        position.push("5")
    for move in "19273":
        position.push(move)
    assert (position.outcome, position.legal) == (-1, [])


def test_an_agent_without_a_model_speaks_usi():
    network = {"agent.network.blocks": 0, "agent.network.width": 8}
    config = dataclasses.replace(preset("dqn-go9", network), env=Board("shogi"))
    agent = TrainedAgent(config, make_task(config.env), None)
    shapes = jax.eval_shape(agent.player().init, jax.random.key(0))
    generator = np.random.default_rng(0)
    agent.params = jax.tree.map(lambda x: generator.normal(0, 0.2, x.shape).astype(x.dtype), shapes)
    thinker, position = Thinker(agent), Position(agent)
    position.push("7g7f")
    its_own = position.sheet.name(agent.decide(position.step).action[0])

    with compilations() as seen, contextlib.closing(Usi(thinker)) as engine:
        assert engine.ask("usi", "usiok")[0].startswith("id name muzero-jax")
        options = "setoption name USI_Hash value 256\nsetoption name multipv value 2"
        options += "\nsetoption name Hash value 16"
        assert engine.ask(f"{options}\nisready", "readyok") == ["readyok"]

        lines = engine.ask("usinewgame\nposition startpos moves 7g7f\ngo nodes 30")
        assert lines[-1] == f"bestmove {its_own}"
        cornered = "position sfen 8k/9/7G1/9/9/9/9/9/K8 w - 1"  # White has one move
        assert engine.ask(f"{cornered}\ngo btime 0 wtime 0 byoyomi 100")[-1][:13] == "bestmove 1a2a"
        mated = "position sfen 8k/9/7G1/9/9/9/9/9/K8 b G 1 moves G*1b"
        assert engine.ask(f"{mated}\ngo") == ["info depth 0 score mate 0", "bestmove resign"]
        repeated = "position startpos moves" + " 5i5h 5a5b 5h5i 5b5a" * 4
        assert engine.ask(f"{repeated}\ngo searchmoves 1g1f")[-1].startswith("bestmove 1g1f")

        for bad in ("startpos moves 7g7f 7g7f", "sfen \udcff", "", "fen 8/8"):
            lines = engine.ask(f"position {bad}\ngo nodes 1")
            assert [line[:17] for line in lines] == ["info string error"] * 2 + ["bestmove resign"]
        for bad in ("fly", "setoption name MultiPV value 0", "setoption"):
            assert engine.ask(f"{bad}\nisready", "readyok")[0].startswith("info string error")
        lines = engine.ask("position startpos\ngo nodes many searchmoves 1g1f")
        assert lines[0] == "info string error: go does not take 'nodes many', which is ignored."
        assert lines[-1] == "bestmove 1g1f"
        assert engine.ask("go mate 1000", "checkmate") == ["checkmate notimplemented"]

        # The thinking ends at once, and still the answer waits for `stop` or `ponderhit`.
        for go, end in (("infinite", "stop"), ("ponder btime 900 wtime 900", "ponderhit")):
            engine.ask(f"position startpos\ngo {go}", "info")
            assert not any("bestmove" in line for line in engine.ask("isready", "readyok"))
            assert engine.ask(end)[-1] != "bestmove resign"
        if installed("fairy-stockfish"):
            check_a_game_against_fairy_stockfish(agent, engine)
    assert seen == []

    for ending in (b"go nodes 9", b"go nodes 9\nquit\n", b"go infinite"):
        sink = io.BytesIO()
        Universal(USI, Console(io.BytesIO(ending), sink), lambda: thinker, Budget()).serve()
        assert sink.getvalue().splitlines()[-1].split()[0] == b"bestmove"
        assert b"resign" not in sink.getvalue()


def check_a_game_against_fairy_stockfish(agent, engine):
    seat = outside_seat("usi", "fairy-stockfish go.depth=6", agent.config.env, "shogi")
    position = Position(agent)
    with contextlib.closing(seat):
        while position.outcome is None:
            if position.mover:
                (move,) = seat.choose(turn(position.sheet.actions, legal=position.step.legal[0]))
            else:
                moves = " ".join(position.sheet.names)
                move = engine.ask(f"position startpos moves {moves}\ngo")[-1].split()[1]
            position.push(move)
    assert position.outcome == -1
    assert position.sheet.board.is_checkmate()


def test_python_chess_drives_the_uci_command(tmp_path):
    run = saved_run(
        tmp_path / "run", "muzero-chess", agent__history=2, agent__efficiency__consistency_weight=0
    )
    command = [sys.executable, "-m", "muzero_jax", "uci", str(run), "--megabytes=4", "--leaves=1"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=300) as engine:
        board = chess.Board()
        for move in ["g1f3", "g8f6", "f3g1", "f6g8"] * 3:  # past a draw that nobody claimed
            board.push_uci(move)
        clock = chess.engine.Limit(white_clock=2, black_clock=2, white_inc=0.01, black_inc=0.01)
        for limit in (clock, chess.engine.Limit(time=0.02), chess.engine.Limit(depth=1)):
            move = engine.play(board, limit, ponder=True).move
            assert move in board.legal_moves
            board.push(move)
        board = chess.Board("r3k3/8/8/8/8/8/1p6/4K3 b q - 0 300")
        wanted = [chess.Move.from_uci(move) for move in ("e8c8", "b2b1n")]
        lines = engine.analyse(board, chess.engine.Limit(nodes=50), multipv=2, root_moves=wanted)
        # python-chess drops a line that has an illegal move.
        assert {line["pv"][0] for line in lines} == set(wanted)
        assert lines[0]["nodes"] == 50
        for move in wanted:
            assert engine.play(board, chess.engine.Limit(nodes=0), root_moves=[move]).move == move
        stalemate = chess.Board("7k/5Q2/8/8/8/8/8/K7 b - - 0 1")
        assert not engine.play(stalemate, chess.engine.Limit(nodes=1)).move
        engine.quit()
        assert engine.returncode.result() == 0


def test_the_handshake_needs_no_agent():
    def never():
        raise AssertionError

    sink = io.BytesIO()
    Gtp(Console(io.BytesIO(b"name\nlist_commands\nquit"), sink), never, Budget()).serve()
    Universal(USI, Console(io.BytesIO(b"usi\nquit"), sink), never, Budget()).serve()
    assert {"muzero-jax", "genmove", "usiok"} <= set(sink.getvalue().decode().split())


def test_a_run_of_another_game_is_refused(tmp_path, capsys):
    with RunFolder.at(tmp_path).writing(tiny("muzero-chess"), {}):
        pass
    assert main(["gtp", str(tmp_path)]) == 2
    assert "plays chess, which GTP is not for. Use `muzero-jax uci`" in capsys.readouterr().err


def test_fixed_handicaps_are_those_of_the_specification():
    def named(size, count):
        return " ".join(map(format_vertex, handicap_points(size, count)))

    assert named(19, 3) == "D4 Q16 D16"
    assert named(19, 7) == "D4 Q16 D16 Q4 D10 Q10 K10"
    assert named(19, 8) == "D4 Q16 D16 Q4 D10 Q10 K4 K16"
    assert named(9, 5) == "C3 G7 C7 G3 E5"


def test_time_for_a_move():
    assert Clock(60, increment=1).for_this_move() == 3
    assert Clock(0.4, increment=5).for_this_move() == pytest.approx(0.3)  # it comes afterwards
    assert Clock(8, moves_to_go=1).for_this_move() == 6
    assert Clock(-1, byoyomi=10).for_this_move() == 9
    go = "wtime 30000 btime 60000 binc 1000 movetime 2500 depth 3"
    order = Order.parse(go.split())
    assert (order.seconds("w"), order.seconds("b"), order.simulations) == (1, 2.5, 32)
    assert Budget(16, 0.5).limits(32, 2.0) == (16, 1.5)
    canadian = Overtime(60, 30, 3)
    assert canadian.after(60, 0, 10) == (50, 0)
    assert canadian.after(5, 0, 10) == (25, 2)
    assert canadian.after(25, 1, 10) == (30, 3)
    assert canadian.clock(20, 2).for_this_move() == 10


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
