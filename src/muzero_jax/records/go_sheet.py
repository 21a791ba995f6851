"""A game of Go, written as SGF."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sgfmill import boards, sgf

from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import KOMI
from muzero_jax.records.base_sheet import Sheet, by_colour, one_line
from muzero_jax.records.notation import move_list


class GoPosition(NamedTuple):
    stones: np.ndarray  # by action: 1 is Black and -1 White
    color: np.int32  # 0 if Black moves


class GoSheet(Sheet):
    """`black` and `white` are stones set up before the first move, as actions.

    `push` refuses an occupied point and suicide. It applies no rule on ko.
    """

    suffix = ".sgf"

    def __init__(
        self,
        size: int,
        komi: float = KOMI,
        black: Iterable[int] = (),
        white: Iterable[int] = (),
        white_first: bool = False,
    ) -> None:
        super().__init__(move_list(f"go_{size}x{size}"))
        self.size, self.komi, self.white_first = size, komi, white_first
        self.black, self.white = tuple(black), tuple(white)
        self.start = go_position(size, self.black, self.white, white_first)
        self.board = self._set_up()

    def point(self, action: int) -> tuple[int, int] | None:
        """sgfmill's row and column, or None for a pass."""
        row, column = divmod(action, self.size)
        return (self.size - 1 - row, column) if row < self.size else None

    def text(self, first: str, second: str, outcome: float | None, comment: str = "") -> str:
        black, white, outcome = by_colour(self.white_first, first, second, outcome)
        game = sgf.Sgf_game(self.size)
        root = game.get_root()
        for key, value in {"KM": self.komi, "RU": "Chinese", "PB": black, "PW": white}.items():
            root.set(key, value)
        if outcome is not None:
            root.set("RE", "B+" if outcome > 0 else "W+" if outcome < 0 else "0")
        if comment:
            root.set("GC", one_line(comment))
        if self.start is not None:
            root.set_setup_stones(self._points(self.black), self._points(self.white))
            root.set("PL", self._colour(0))
        if len(self.black) > 1 and not self.white and self.white_first:
            root.set("HA", len(self.black))
        node = root
        for ply, action in enumerate(self.actions):
            node = node.new_child()
            node.set_move(self._colour(ply), self.point(action))
        return str(game.serialise().decode())

    def _colour(self, ply: int) -> str:
        return "bw"[(ply + self.white_first) % 2]

    def _points(self, actions: Iterable[int]) -> list[Any]:
        return [self.point(action) for action in actions]

    def _set_up(self) -> Any:
        board = boards.Board(self.size)
        if self.start is not None and not board.apply_setup(
            self._points(self.black), self._points(self.white), []
        ):
            raise UsageError("Some of the stones that are set up have no liberty.")
        return board

    def _play(self, action: int, name: str) -> None:
        if (point := self.point(action)) is None:
            return
        if self.board.get(*point):
            raise UsageError(f"{name} is occupied.")
        self.board.play(*point, self._colour(len(self.actions)))
        if not self.board.get(*point):
            self._take_back()
            raise UsageError(f"{name} is suicide.")

    def _take_back(self) -> None:
        self.board = self._set_up()
        for ply, point in enumerate(self._points(self.actions)):
            if point is not None:
                self.board.play(*point, self._colour(ply))


def go_position(
    size: int, black: Iterable[int], white: Iterable[int], white_first: bool
) -> GoPosition | None:
    """None is the usual start."""
    stones = np.zeros(size * size, np.int8)
    for sign, points in ((1, black), (-1, white)):
        for point in points:
            if not 0 <= point < len(stones) or stones[point]:
                raise UsageError("Each stone that is set up needs a point of its own.")
            stones[point] = sign
    return GoPosition(stones, np.int32(white_first)) if white_first or stones.any() else None
