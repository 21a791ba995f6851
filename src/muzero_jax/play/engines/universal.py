"""The Universal Chess Interface, and the Universal Shogi Interface that was made from it."""

import contextlib
import dataclasses
import functools
import math
import re
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from muzero_jax.acting.config import MAX_SIMULATIONS
from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.play.engines.budget import Budget
from muzero_jax.play.engines.console import NAME, VERSION, Console
from muzero_jax.play.engines.orders import Order

if TYPE_CHECKING:
    from muzero_jax.play.position import Position
    from muzero_jax.play.thinker import Thinker
    from muzero_jax.play.thought import Thought

_SECONDS_TO_QUIT = 2.0  # a script's `go` may finish in this time, though its `quit` has come
_SPINS = {"MultiPV": (1, 64), "Simulations": (-1, MAX_SIMULATIONS), "MoveOverhead": (0, 10_000)}
_IGNORED_OPTIONS = (
    "ponder",
    "usi_ponder",
    "hash",
    "usi_hash",
    "uci_analysemode",
    "usi_analysemode",
)


@dataclasses.dataclass(frozen=True)
class Dialect:
    name: str
    board_word: str  # in `position`
    no_move: str
    ponder_option: str
    score_scale: float  # the score for odds of e to 1


UCI = Dialect("uci", "fen", "0000", "Ponder", 400 / math.log(10))  # a point is an Elo point
USI = Dialect("usi", "sfen", "resign", "USI_Ponder", 600.0)  # as is usual in shogi


class Universal:
    def __init__(
        self, dialect: Dialect, console: Console, thinker: Callable[[], Thinker], budget: Budget
    ) -> None:
        """`thinker` waits until the agent is ready, and is not called for the handshake."""
        self._dialect, self._console, self._thinker = dialect, console, thinker
        self._budget, self._variations = budget, 1
        self._start: str | None = ""  # None after a bad `position`
        self._position: Position | None = None  # None is the usual start
        # `_woken` ends a search that has no limit, and `_stopped` any search.
        self._woken, self._stopped, self._endless = threading.Event(), threading.Event(), False
        self._at_any_time: dict[str, Callable[[list[str]], None]] = {
            dialect.name: self._introduce,
            "isready": lambda _: console.say("readyok"),
            "stop": self._stop,
            "gameover": self._stop,
            "ponderhit": self._ponder_hit,
            "debug": lambda _: None,
        }
        self._between_searches: dict[str, Callable[[list[str]], None]] = {
            f"{dialect.name}newgame": self._new_game,
            "setoption": self._set_option,
            "position": self._set_position,
            "go": self._go,
        }

    def serve(self) -> None:
        """Until `quit` or the end of input."""
        try:
            for line in self._console.lines():
                if (words := line.split())[:1] == ["quit"]:
                    self._finish(_SECONDS_TO_QUIT)
                    return
                if words:
                    self._obey(words[0], words[1:])
            self._finish()
        finally:
            self._finish(0)

    def _obey(self, name: str, words: list[str]) -> None:
        if name in ("isready", "position", "go", f"{self._dialect.name}newgame"):
            self._thinker()  # before any clock runs, and a run that cannot be loaded ends us
        try:
            if name in self._at_any_time:
                self._at_any_time[name](words)
            elif name in self._between_searches:
                self._finish()
                self._between_searches[name](words)
            else:
                raise UsageError(f"unknown command {name[:20]!r}.")
        except UsageError as error:
            self._complain(error)

    def _complain(self, error: Exception | str) -> None:
        self._console.say(f"info string error: {' '.join(str(error).split())}")

    def _finish(self, seconds: float | None = None) -> None:
        """Lets a search with a limit run on for so long, and then stops any search."""
        if not self._endless:
            self._console.wait(seconds)
        self._stop([])
        self._console.wait()

    def _stop(self, _: list[str]) -> None:
        self._stopped.set()
        self._woken.set()

    def _ponder_hit(self, _: list[str]) -> None:
        self._endless = False
        self._woken.set()

    def _introduce(self, _: list[str]) -> None:
        simulations = -1 if self._budget.simulations is None else self._budget.simulations
        defaults = (self._variations, simulations, round(1000 * self._budget.overhead))
        self._console.say(
            f"id name {NAME} {VERSION}",
            f"id author the {NAME} authors",
            *(
                f"option name {name} type spin default {default} min {low} max {high}"
                for (name, (low, high)), default in zip(_SPINS.items(), defaults, strict=True)
            ),
            f"option name {self._dialect.ponder_option} type check default false",
            f"{self._dialect.name}ok",
        )

    def _set_option(self, words: list[str]) -> None:
        if not (found := re.fullmatch("name (.+?)(?: value ?(.*))?", " ".join(words))):
            raise UsageError("write: setoption name NAME value VALUE")
        key, text = found[1].lower(), found[2] or ""
        if key in _IGNORED_OPTIONS:
            return
        if (name := next((name for name in _SPINS if name.lower() == key), None)) is None:
            raise UsageError(f"there is no option {found[1][:40]!r}.")
        low, high = _SPINS[name]
        if not (re.fullmatch("-?[0-9]{1,9}", text) and low <= int(text) <= high):
            raise UsageError(f"{name} takes a whole number from {low} to {high}.")
        if name == "MultiPV":
            self._variations = int(text)
        elif name == "Simulations":
            self._budget.simulations = None if int(text) < 0 else int(text)
        else:
            self._budget.overhead = int(text) / 1000

    def _new_game(self, _: list[str]) -> None:
        self._thinker().forget()
        self._set_position(["startpos"])

    def _set_position(self, words: list[str]) -> None:
        from muzero_jax.play.position import Position
        from muzero_jax.records.sheets import sheet_of

        # Until this succeeds there is no position, so that none is played from by mistake.
        position, old_start, self._start = self._position, self._start, None
        cut = words.index("moves") if "moves" in words else len(words)
        board, moves, board_word = words[:cut], words[cut + 1 :], self._dialect.board_word
        if board != ["startpos"] and not (len(board) > 1 and board[0] == board_word):
            raise UsageError(f"write: position startpos|{board_word} ... [moves ...]")
        agent, start = self._thinker().agent, " ".join(board[1:])
        if position is None or start != old_start:
            position = Position(agent, sheet_of(agent.config.env, agent.task.name, start))
        # A GUI sends the whole game before every move, and only its end is new.
        while position.sheet.names != moves[: len(position.sheet.names)]:
            position.undo()
        for move in moves[len(position.sheet.names) :]:
            position.push(move, strict=False)
        self._position, self._start = position, start

    def _go(self, words: list[str]) -> None:
        if self._dialect is USI and words[:1] == ["mate"]:
            self._console.say("checkmate notimplemented")
            return
        order = Order.parse(words)
        if order.ignored:
            self._complain(f"go does not take {' '.join(order.ignored)[:40]!r}, which is ignored.")
        if self._position is None and self._start is not None:
            self._set_position(["startpos"])
        self._woken.clear()
        self._stopped.clear()
        self._endless = order.infinite or order.ponder
        self._console.in_background(functools.partial(self._answer, order))

    def _answer(self, order: Order) -> None:
        """Every `go` gets its `bestmove`, and an endless one only once it is woken."""
        line = [self._dialect.no_move]
        try:
            line = self._search(order)
        except (UsageError, NonFiniteError) as error:
            self._complain(error)
        finally:
            if order.infinite or order.ponder:
                self._woken.wait()
            self._console.say("bestmove " + " ponder ".join(line[:2]))

    def _search(self, order: Order) -> list[str]:
        if (position := self._position) is None or self._start is None:
            raise UsageError("the last position was refused, so there is none to search.")
        if not position.legal:
            self._console.say("info depth 0 score " + ("mate 0" if position.outcome else "cp 0"))
            return [self._dialect.no_move]
        among = set()
        for move in order.moves:
            with contextlib.suppress(UsageError):
                among.add(position.sheet.action(move))
        if order.moves and not among:
            raise UsageError("none of the searchmoves is legal.")
        report = functools.partial(self._report, position, time.monotonic())
        think = functools.partial(
            self._thinker().think, position, report=report, among=among or None
        )
        if order.infinite or order.ponder:
            thought = think(None, math.inf, self._woken)
            report(thought)
            self._woken.wait()
            if order.infinite or self._stopped.is_set():
                return thought.variation
        turn = position.sheet.board.turn  # type: ignore[attr-defined]
        seconds = order.seconds("bw"[turn])  # both libraries count White as 1
        if seconds is not None and len(position.legal) == 1 and "movetime" not in order.numbers:
            seconds = 0.0
        thought = think(*self._budget.limits(order.simulations, seconds), self._stopped)
        report(thought)
        return thought.variation

    def _report(self, position: Position, started: float, thought: Thought) -> None:
        speed = round(thought.simulations / max(thought.seconds, 1e-3))
        milliseconds = round(1000 * (time.monotonic() - started))
        full = 1000 * (len(thought.nodes) - 1) // max(self._thinker().capacity, 1)
        for rank, edge in enumerate(thought.moves[: self._variations], 1):
            if rank > 1 and edge.q is None:
                break
            line = position.names_along(thought.nodes.line(edge)) if rank > 1 else thought.variation
            value = min(max(thought.value if edge.q is None else edge.q, -0.9999), 0.9999)
            score = f"cp {round(2 * self._dialect.score_scale * math.atanh(value))}"
            self._console.say(
                f"info depth {len(line)} multipv {rank} "
                f"score {'mate 1' if thought.nodes.wins_at_once(edge) else score} "
                f"nodes {thought.visits} nps {speed} hashfull {full} time {milliseconds} "
                f"pv {' '.join(line)}"
            )
