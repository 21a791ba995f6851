"""Moves as text, and positions as the moves that lead to them."""

import dataclasses
import re

from muzero_jax.core.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Notation:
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


def _digits(count: int) -> Notation:
    return Notation([str(action + 1) for action in range(count)], r"[^\s,]")


def _gtp_vertices(size: int) -> Notation:
    columns = "ABCDEFGHJKLMNOPQRST"[:size]
    vertices = [f"{column}{row}" for row in range(size, 0, -1) for column in columns]
    return Notation([*vertices, "pass"], r"[^\s,]+")


NOTATIONS = {
    "connect_four": _digits(7),
    "tic_tac_toe": _digits(9),
    "go_9x9": _gtp_vertices(9),
    "go_19x19": _gtp_vertices(19),
}
