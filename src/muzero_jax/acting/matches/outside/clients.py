"""Our side of GTP, UCI and USI: start an engine, and ask it for a move."""

import dataclasses
import re
from typing import Protocol

from muzero_jax.acting.matches.outside.process import Fault, Process
from muzero_jax.core.errors import unknown
from muzero_jax.records.sheets import GoSheet, Sheet

RESIGN = "resign"
_PATIENCE_TO_LOAD = 4  # times the usual, since an engine may have a network to load and compile


@dataclasses.dataclass
class Terms:
    seconds: float  # for a move
    patience: float  # beyond that, for any answer
    options: dict[str, str]  # for `setoption`
    limits: dict[str, int]  # for `go`, in place of `seconds`


class Client(Protocol):
    def move(self, sheet: Sheet) -> str:
        """Its name as the engine gives it, or `RESIGN`."""


class UniversalClient:
    """UCI or USI."""

    def __init__(self, protocol: str, process: Process, terms: Terms) -> None:
        self._protocol, self._process, self._terms = protocol, process, terms
        lines = self._until(f"{protocol}ok", protocol, terms.patience)
        offered = re.findall("^option name (.+?) type ", "\n".join(lines), re.MULTILINE)
        commands = []
        for name, value in terms.options.items():
            if name.lower() not in map(str.lower, offered):
                raise unknown("engine option", name, offered)
            commands.append(f"setoption name {name} value {value}")
        # USI wants its `isready` before the new game, and UCI after it.
        for more in (commands, [f"{protocol}newgame"]):
            self._until("readyok", "\n".join([*more, "isready"]), _loading(terms))

    def move(self, sheet: Sheet) -> str:
        terms = self._terms
        limits = terms.limits or {"movetime": max(round(1000 * terms.seconds), 1)}
        go = " ".join(f"{key} {number}" for key, number in limits.items())
        if self._protocol == "usi":  # which has no movetime
            go = go.replace("movetime", "btime 0 wtime 0 byoyomi")
        position = " ".join(["position startpos", *["moves"] * bool(sheet.names), *sheet.names])
        wait = terms.patience + limits.get("movetime", 0) / 1000
        move = [*self._until("bestmove", f"{position}\ngo {go}", wait)[-1].split(), ""][1]
        if move == "win" and self._protocol == "usi":
            raise Fault("declared a win by entering king, which our rules do not have")
        if move == RESIGN and self._protocol == "uci":
            raise Fault("answered 'resign', which UCI does not have")
        return move

    def _until(self, word: str, command: str, seconds: float) -> list[str]:
        lines: list[str] = []
        for line in self._process.ask(command, seconds):
            if not line.startswith("info"):
                lines = [*lines[-999:], line]
            if line.split()[:1] == [word]:
                break
        return lines


class GtpClient:
    def __init__(self, process: Process, terms: Terms, empty: GoSheet) -> None:
        self._process, self._terms = process, terms
        self._told: list[str] | None = None  # the moves on the engine's board
        self._known = self._ask("list_commands", _loading(terms)).split()
        self._ask(f"boardsize {empty.size}", _loading(terms))
        self._ask(f"komi {empty.komi}")
        if "kgs-rules" in self._known:
            self._ask("kgs-rules chinese")
        if terms.seconds >= 1 and "time_settings" in self._known:  # GTP has only whole seconds
            self._ask(f"time_settings 0 {int(terms.seconds)} 1")

    def move(self, sheet: Sheet) -> str:
        assert isinstance(sheet, GoSheet)
        if self._told is None or self._told != sheet.names[: len(self._told)]:
            self._ask("clear_board")
            self._told = []
        for ply in range(len(self._told), len(sheet.names)):
            self._ask(f"play {'bw'[ply % 2]} {sheet.names[ply]}")
        colour = "bw"[len(sheet.names) % 2]
        # Tromp-Taylor counts every stone as alive, so the engine must capture the dead ones.
        cleans_up = "kgs-genmove_cleanup" in self._known
        command = "kgs-genmove_cleanup" if cleans_up else "genmove"
        move = self._ask(f"{command} {colour}", self._terms.patience + self._terms.seconds)
        move = move.lower() if move.lower() in (RESIGN, "pass") else move.upper()
        self._told = [*sheet.names, move]
        if move == "pass" and not cleans_up and "final_status_list" in self._known:
            self._check_nothing_dead(sheet, colour)
        return move

    def _check_nothing_dead(self, sheet: GoSheet, colour: str) -> None:
        dead = self._ask("final_status_list dead").upper().split()
        for action in range(sheet.size**2):
            stone = sheet.board.get(*sheet.point(action) or ())
            if stone not in (None, colour) and sheet.name(action) in dead:
                raise Fault(
                    f"passed without capturing {sheet.name(action)}, which it holds to be dead "
                    "and our scoring would count as alive"
                )

    def _ask(self, command: str, seconds: float | None = None) -> str:
        lines: list[str] = []
        for line in self._process.ask(command, seconds or self._terms.patience):
            if lines and not line:
                break
            if line and not lines and line[0] not in "=?":
                raise Fault(f"answered {command!r} with {line[:60]!r}")
            if line and len(lines) < 1000:
                lines.append(line)
        answer = "\n".join(lines)[1:].strip()
        if lines[0][0] == "?":
            raise Fault(f"refused {command!r}: {answer[:60]!r}")
        return answer


def _loading(terms: Terms) -> float:
    return _PATIENCE_TO_LOAD * terms.patience
