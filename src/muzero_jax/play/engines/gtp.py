"""The Go Text Protocol, version 2, with KGS's clocks and Leela Zero's analysis."""

import functools
import inspect
import math
import re
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.play.engines.budget import Budget
from muzero_jax.play.engines.clock import Overtime
from muzero_jax.play.engines.console import NAME, VERSION, Console
from muzero_jax.play.engines.go_words import SYNTAX, colour, is_colour, natural, real

if TYPE_CHECKING:
    from muzero_jax.play.engines.go_game import GoGame
    from muzero_jax.play.position import Position
    from muzero_jax.play.thinker import Thinker
    from muzero_jax.play.thought import Thought

_MOVES_ANALYSED = 10
_STREAMING = ("lz-analyze", "lz-genmove_analyze")


class Gtp:
    def __init__(self, console: Console, thinker: Callable[[], Thinker], budget: Budget) -> None:
        """`thinker` waits until the agent is ready, and is not called for the handshake."""
        self._console, self._thinker, self._budget = console, thinker, budget
        self._stop = threading.Event()
        self._set_time(None)
        self._handshake: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: NAME,
            "version": lambda: VERSION,
            "known_command": lambda name: str(name in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": lambda: None,
        }
        self._commands: dict[str, Callable[..., str | None]] = {
            **self._handshake,
            "boardsize": self._boardsize,
            "clear_board": self._clear_board,
            "komi": lambda komi: self._game.set_komi(real(komi)),
            "fixed_handicap": lambda n: self._place(self._game.fixed_handicap(natural(n))),
            "place_free_handicap": self._place_free_handicap,
            "set_free_handicap": self._set_free_handicap,
            "play": lambda who, where: self._game.play(colour(who), self._vertex(where)),
            "genmove": lambda who: self._genmove(colour(who)),
            # The agent learned by Tromp-Taylor, so it always captures what it holds to be dead.
            "kgs-genmove_cleanup": lambda who: self._genmove(colour(who)),
            "reg_genmove": lambda who: self._think(colour(who)).move,
            "undo": lambda: self._game.undo(),
            "time_settings": self._time_settings,
            "kgs-time_settings": self._kgs_time_settings,
            "time_left": self._time_left,
            "final_score": lambda: self._game.score(),
            "final_status_list": self._final_status_list,
            "showboard": lambda: "\n" + self._game.drawing(),
            "loadsgf": lambda path, n=None: self._game.load(path, n and natural(n)),
            "lz-analyze": self._analyze,
            "lz-genmove_analyze": self._genmove_analyze,
        }

    def serve(self) -> None:
        """Until `quit` or the end of input."""
        try:
            for line in self._console.lines():
                self._end_analysis()
                words = re.sub("[\0-\x08\n-\x1f\x7f]", "", line).partition("#")[0].split()
                number = words.pop(0) if words and re.fullmatch("[0-9]+", words[0]) else ""
                if words or number:
                    self._answer(number, *words or [""])
                if words == ["quit"]:
                    return
        finally:
            self._end_analysis()

    def _answer(self, number: str, name: str, *arguments: str) -> None:
        if name in self._commands and name not in self._handshake:
            self._thinker()  # before any clock runs, and a run that cannot be loaded ends us
        try:
            if name not in self._commands:
                raise UsageError("unknown command")
            command = self._commands[name]
            if name in _STREAMING:
                command(number, *arguments)
                return
            try:
                inspect.signature(command).bind(*arguments)
            except TypeError:
                raise UsageError(SYNTAX) from None
            self._console.say(f"={number} {command(*arguments) or ''}", "")
        except (UsageError, NonFiniteError) as error:
            self._console.say(f"?{number} {' '.join(str(error).split())}", "")

    @functools.cached_property
    def _game(self) -> GoGame:
        from muzero_jax.play.engines.go_game import GoGame

        return GoGame(self._thinker().agent)

    def _vertex(self, word: str) -> int:
        try:
            return self._game.sheet.action(word)
        except UsageError:
            off_the_board = re.fullmatch("[A-HJ-Za-hj-z][0-9]{1,2}", word)
            raise UsageError("illegal move" if off_the_board else SYNTAX) from None

    def _boardsize(self, size: str) -> None:
        if natural(size) != self._game.size:
            raise UsageError("unacceptable size")
        self._clear_board()

    def _clear_board(self) -> None:
        self._game.clear()
        self._thinker().forget()
        self._set_time(self._overtime)

    def _place(self, stones: list[int]) -> str:
        self._game.set_handicap(stones)
        return " ".join(map(self._game.sheet.name, stones))

    def _place_free_handicap(self, count: str) -> str:
        def ranked(position: Position) -> list[int]:
            return [edge.action for edge in self._thinker().think(position, 0).moves]

        return self._place(self._game.free_handicap(natural(count), ranked))

    def _set_free_handicap(self, *vertices: str) -> None:
        self._game.set_handicap([self._vertex(vertex) for vertex in vertices])

    def _final_status_list(self, status: str) -> str:
        if status not in ("alive", "dead", "seki"):
            raise UsageError(SYNTAX)
        return "\n".join(map(self._game.sheet.name, self._game.stones() * (status == "alive")))

    def _set_time(self, overtime: Overtime | None) -> None:
        self._overtime = overtime
        # Each colour's seconds, and its stones for them once it is in overtime.
        self._left = {} if overtime is None else dict.fromkeys("bw", (overtime.main, 0))

    def _time_settings(self, main: str, period: str, stones: str) -> None:
        overtime = Overtime(real(main), real(period), natural(stones))
        unlimited = not overtime.stones if overtime.period else not overtime.main
        self._set_time(None if unlimited else overtime)

    def _kgs_time_settings(self, *words: str) -> None:
        match words:
            case ("none",):
                self._set_time(None)
            case ("absolute", main):
                self._time_settings(main, "0", "0")
            case ("canadian", main, period, stones):
                self._time_settings(main, period, stones)
            case ("byoyomi", main, period, periods):
                self._time_settings(main, *((period, "1") if natural(periods) else ("0", "0")))
            case _:
                raise UsageError(SYNTAX)

    def _time_left(self, who: str, seconds: str, stones: str) -> None:
        self._left[colour(who)] = real(seconds), natural(stones)

    def _think(
        self, who: str, report: Callable[[Thought], None] | None = None, every: float = math.inf
    ) -> Thought:
        seconds = None
        if who in self._left:
            seconds = (self._overtime or Overtime(0)).clock(*self._left[who]).for_this_move()
        position, limits = self._game.facing(who), self._budget.limits(None, seconds)
        return self._thinker().think(position, *limits, report=report, report_every=every)

    def _genmove(
        self, who: str, report: Callable[[Thought], None] | None = None, every: float = math.inf
    ) -> str:
        started = time.monotonic()
        thought = self._think(who, report, every)
        if report is not None:
            report(thought)
        self._game.play(who, thought.action)
        if self._overtime is not None:
            self._left[who] = self._overtime.after(*self._left[who], time.monotonic() - started)
        return thought.move

    def _analysis_settings(self, words: tuple[str, ...]) -> tuple[str, float]:
        """From `[colour] [interval] [centiseconds]`."""
        rest = [word for word in words if word != "interval"]
        who = colour(rest.pop(0)) if rest and is_colour(rest[0]) else self._game.to_move
        if len(rest) > 1:
            raise UsageError(SYNTAX)
        return who, max(natural(rest[0]) / 100, 0.05) if rest else 1.0

    def _analyze(self, number: str, *words: str) -> None:
        """Goes on until the next line comes."""
        who, every = self._analysis_settings(words)
        position, thinker = self._game.facing(who), self._thinker()
        report = functools.partial(self._report, position)
        thinker.think(position, 0)  # a network that is broken fails while GTP can still say so

        def work() -> None:
            try:
                report(
                    thinker.think(position, None, math.inf, self._stop, report, report_every=every)
                )
                self._stop.wait()
            finally:
                self._console.say("")

        self._stop.clear()
        self._console.say(f"={number} ")
        self._console.in_background(work)

    def _end_analysis(self) -> None:
        self._stop.set()
        self._console.wait()

    def _genmove_analyze(self, number: str, *words: str) -> None:
        who, every = self._analysis_settings(words)
        position = self._game.facing(who)
        opening = [f"={number} "]  # held back, so that an early failure can still be one

        def report(thought: Thought) -> None:
            self._console.say(*opening)
            opening.clear()
            self._report(position, thought)

        self._console.say(f"play {self._genmove(who, report, every)}", "")

    def _report(self, position: Position, thought: Thought) -> None:
        parts = []
        for order, edge in enumerate(thought.moves[:_MOVES_ANALYSED]):
            if order and edge.q is None:
                break
            line = position.names_along(thought.nodes.line(edge)) if order else thought.variation
            chance = round(5000 * (1 + (thought.value if edge.q is None else edge.q)))
            parts.append(
                f"info move {line[0]} visits {edge.visits} winrate {chance} "
                f"prior {round(10000 * edge.prior)} lcb {chance} order {order} pv {' '.join(line)}"
            )
        self._console.say(" ".join(parts))
