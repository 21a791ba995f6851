"""Moves as text, and positions as the moves that lead to them."""

import dataclasses
import re

from muzero_jax.core.errors import UsageError

_DIGIT_GAMES = ("connect_four", "tic_tac_toe")


@dataclasses.dataclass(frozen=True)
class Notation:
    """Digits from 1 in Connect Four and tic-tac-toe, and pgx's action numbers elsewhere."""

    game: str
    num_actions: int

    @property
    def names(self) -> list[str]:
        first = int(self.game in _DIGIT_GAMES)
        return [str(first + action) for action in range(self.num_actions)]

    def parse(self, position: str) -> list[int]:
        names = self.names
        actions = {name: action for action, name in enumerate(names)}
        words = re.findall(r"[^\s,]" if self.game in _DIGIT_GAMES else r"[^\s,]+", position)
        for word in words:
            if word not in actions:
                raise UsageError(
                    f"{word[:20]!r} is not a move. Moves go from {names[0]} to {names[-1]}."
                )
        return [actions[word] for word in words]
