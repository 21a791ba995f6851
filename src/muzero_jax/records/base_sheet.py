"""A game in progress, with its moves as actions and by name."""

import copy
import re
from typing import Any, Self

from muzero_jax.core.errors import UsageError
from muzero_jax.records.notation import MoveList


class Sheet:
    """It knows no rules, and with no `moves` it names an action by its number."""

    suffix = ".txt"

    def __init__(self, moves: MoveList | None = None) -> None:
        self.start: Any = None  # a set-up, unless the game has the usual start
        self.actions: list[int] = []
        self.names: list[str] = []
        self._moves = moves

    def name(self, action: int) -> str:
        return self._moves.names[action] if self._moves else str(action)

    def action(self, name: str) -> int:
        if self._moves:
            return self._moves.action(name)
        if not re.fullmatch("[0-9]{1,9}", name):
            raise UsageError(f"{name[:20]!r} is not a move. Give an action's number.")
        return int(name)

    def push(self, action: int) -> None:
        name = self.name(action)
        self._play(int(action), name)
        self.actions.append(int(action))
        self.names.append(name)

    def pop(self) -> int:
        if not self.actions:
            raise UsageError("There is no move to take back.")
        self.names.pop()
        action = self.actions.pop()
        self._take_back()
        return action

    def copy(self) -> Self:
        return copy.deepcopy(self, {id(self._moves): self._moves})

    def text(self, first: str, second: str, outcome: float | None, comment: str = "") -> str:
        """The game as a file holds it. The names and the outcome go by who moved first."""
        fields = [" ".join(self.names), first, second, score(outcome), comment]
        return "\t".join(map(one_line, fields)).rstrip("\t") + "\n"

    def _play(self, action: int, name: str) -> None:
        """Moves on the board, where there is one."""

    def _take_back(self) -> None:
        """Returns the board to where `actions` lead."""


def score(outcome: float | None) -> str:
    if outcome is None:
        return "*"
    return "1-0" if outcome > 0 else "0-1" if outcome < 0 else "1/2-1/2"


def one_line(text: str) -> str:
    return " ".join("".join(x if x.isprintable() else " " for x in text).split())


def by_colour(
    swapped: bool, first: str, second: str, outcome: float | None
) -> tuple[str, str, float | None]:
    """The names and the outcome, from the side of the colour that usually starts."""
    if swapped:
        return one_line(second), one_line(first), outcome and -outcome
    return one_line(first), one_line(second), outcome
