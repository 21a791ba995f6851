"""Positions and moves as text."""

import dataclasses
import re

from muzero_jax.core.errors import UsageError
from muzero_jax.records.fen import Fen

_DIGITS = {"connect_four": 7, "tic_tac_toe": 9}


@dataclasses.dataclass(frozen=True)
class MoveList:
    """A position is the moves that lead to it."""

    names: list[str]  # by action
    word: str  # a pattern for one move

    def parse(self, position: str) -> list[int]:
        actions = {name.lower(): action for action, name in enumerate(self.names)}
        words = re.findall(self.word, position)
        for word in words:
            if word.lower() not in actions:
                examples = f"{self.names[0]} to {self.names[-1]}"
                raise UsageError(f"{word[:20]!r} is not a move. Moves go from {examples}.")
        return [actions[word.lower()] for word in words]

    def name(self, position: str, action: int) -> str:
        return self.names[action]


Notation = MoveList | Fen


def notation_for(task_name: str) -> Notation:
    if go := re.fullmatch(r"go_(\d+)x\1", task_name):
        return _gtp_vertices(int(go[1]))
    if task_name in _DIGITS:
        return _digits(_DIGITS[task_name])
    if task_name == "chess":
        return Fen()
    raise UsageError(
        f"Positions can be written for {', '.join(_DIGITS)}, Go and chess only, "
        f"and not for {task_name}. Use eval."
    )


def _digits(count: int) -> MoveList:
    return MoveList([str(action + 1) for action in range(count)], r"[^\s,]")


def _gtp_vertices(size: int) -> MoveList:
    columns = "ABCDEFGHJKLMNOPQRST"[:size]
    vertices = [f"{column}{row}" for row in range(size, 0, -1) for column in columns]
    return MoveList([*vertices, "pass"], r"[^\s,]+")
