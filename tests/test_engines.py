"""Our UCI and USI engines with real clients, and what all the protocols share."""

import contextlib
import dataclasses
import io
import os
import queue
import sys
import threading

import chess
import chess.engine
import jax
import numpy as np
import pytest
from engines import compilations, installed, turn
from runs import saved_run, tiny, untrained

from muzero_jax import TrainedAgent, UsageError, preset
from muzero_jax.acting.matches.outside import outside_seat
from muzero_jax.cli import main
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board
from muzero_jax.play.engines.budget import Budget
from muzero_jax.play.engines.clock import Clock, Overtime
from muzero_jax.play.engines.console import Console
from muzero_jax.play.engines.gtp import Gtp
from muzero_jax.play.engines.orders import Order
from muzero_jax.play.engines.universal import USI, Universal
from muzero_jax.play.position import Position
from muzero_jax.play.thinker import Thinker
from muzero_jax.training.storage.run_folder import RunFolder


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
