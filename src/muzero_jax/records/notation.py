"""Positions and moves as text."""

import dataclasses
import functools
import re

from muzero_jax.core.errors import UsageError
from muzero_jax.records.fen import Fen
from muzero_jax.records.sfen import Sfen

_DIGITS = {"connect_four": 7, "tic_tac_toe": 9}
_CELLS = {"othello": (8, "pass"), "hex": (11, "swap")}


@dataclasses.dataclass(frozen=True)
class MoveList:
    """A position is the moves that lead to it."""

    names: list[str]  # by action
    word: str  # a pattern for one move

    def parse(self, position: str) -> list[int]:
        return [self.action(word) for word in re.findall(self.word, position)]

    def name(self, position: str, action: int) -> str:
        return self.names[action]

    def action(self, word: str) -> int:
        if word.lower() not in self._actions:
            examples = f"{self.names[0]} to {self.names[-1]}"
            raise UsageError(f"{word[:20]!r} is not a move. Moves go from {examples}.")
        return self._actions[word.lower()]

    @functools.cached_property
    def _actions(self) -> dict[str, int]:
        return {name.lower(): action for action, name in enumerate(self.names)}


Notation = MoveList | Fen | Sfen


def notation_for(task_name: str, paper: bool = False) -> Notation:
    """`paper` is for shogi in AlphaZero's encoding."""
    if task_name == "chess":
        return Fen()
    if task_name == "shogi":
        return Sfen(paper)
    if moves := move_list(task_name):
        return moves
    raise UsageError(
        f"Positions can be written for {', '.join([*_DIGITS, *_CELLS])}, Go, chess and shogi only, "
        f"and not for {task_name}. Use eval."
    )


def go_size(task_name: str) -> int | None:
    go = re.fullmatch(r"go_(\d+)x\1", task_name)
    return int(go[1]) if go else None


@functools.cache
def move_list(task_name: str) -> MoveList | None:
    """For the games in which a move has the same name in every position."""
    if size := go_size(task_name):
        columns = "ABCDEFGHJKLMNOPQRST"[:size]
        vertices = [f"{column}{row}" for row in range(size, 0, -1) for column in columns]
        return MoveList([*vertices, "pass"], r"[^\s,]+")
    if task_name in _DIGITS:
        return MoveList([str(action + 1) for action in range(_DIGITS[task_name])], r"[^\s,]")
    if task_name in _CELLS:
        size, other = _CELLS[task_name]
        cells = [f"{column}{row + 1}" for row in range(size) for column in "abcdefghijk"[:size]]
        return MoveList([*cells, other], rf"(?i){other}|[a-z]\d+|[^\s,]+")
    return None
