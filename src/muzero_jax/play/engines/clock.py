"""How long to think."""

import dataclasses

_USUAL_MOVES_TO_GO = 30
_MOST_OF_A_CLOCK = 0.75


@dataclasses.dataclass(frozen=True)
class Clock:
    """One side's time, in seconds."""

    left: float
    increment: float = 0.0  # comes after the move
    byoyomi: float = 0.0  # for each move once `left` is spent
    moves_to_go: int = 0  # until `left` is renewed, or 0 if it never is

    def for_this_move(self) -> float:
        left = max(self.left, 0.0)
        share = left / (self.moves_to_go if self.moves_to_go > 0 else _USUAL_MOVES_TO_GO)
        return min(share + self.increment, _MOST_OF_A_CLOCK * left) + 0.9 * self.byoyomi


@dataclasses.dataclass(frozen=True)
class Overtime:
    """GTP's rule: main time, then `period` seconds for every so many `stones`."""

    main: float
    period: float = 0.0
    stones: int = 0

    def clock(self, left: float, stones_left: int) -> Clock:
        """With no `stones_left`, the time is main time."""
        if stones_left:
            return Clock(left, moves_to_go=min(stones_left, self.stones or stones_left))
        return Clock(left, byoyomi=self.period / self.stones if self.stones else 0.0)

    def after(self, left: float, stones_left: int, spent: float) -> tuple[float, int]:
        """The time and the stones that a move leaves, for controllers that do not say."""
        left -= spent
        if not stones_left:
            if left > 0 or not self.stones:
                return left, 0
            left, stones_left = left + self.period, self.stones
        if min(stones_left, self.stones) > 1:
            return left, stones_left - 1
        return self.period, self.stones
