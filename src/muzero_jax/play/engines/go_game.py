"""A game of Go as GTP allows it: with handicap, a komi that changes, and moves out of turn."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sgfmill import ascii_boards

from muzero_jax.core.errors import UsageError
from muzero_jax.play.position import Position
from muzero_jax.records import sgf
from muzero_jax.records.notation import go_size
from muzero_jax.records.record import Record, Unreadable
from muzero_jax.records.sheets import GoPosition, GoSheet, sheet_of
from muzero_jax.training.trained import TrainedAgent

_LARGEST_FILE, _LONGEST_RECORD = 2**24, 5000  # bytes, moves


def handicap_points(size: int, count: int) -> list[tuple[int, int]]:
    """GTP's fixed ones, as rows from the bottom and columns."""
    near, middle = 2 if size < 13 else 3, size // 2
    far = size - 1 - near
    corners = [(near, near), (far, far), (far, near), (near, far)]
    sides = [(middle, near), (middle, far), (near, middle), (far, middle)]
    centre = [(middle, middle)] * (count > 4 and count % 2)
    return (corners + sides)[: count - len(centre)] + centre


def _most_fixed(size: int) -> int:
    return 0 if size < 7 else 9 if size > 7 and size % 2 else 4


def _sheet(position: Position) -> GoSheet:
    assert isinstance(position.sheet, GoSheet)
    return position.sheet


def _read(path: str, size: int) -> Record:
    """The file's first game."""
    with Path(path).open("rb") as file:
        line = next(sgf.split(file.read(_LARGEST_FILE)), Unreadable("it holds no game"))
    if isinstance(line, Unreadable):
        raise line
    record = sgf.read(line)
    if go_size(record.game) != size:
        raise Unreadable(f"this engine plays only on {size}x{size}")
    if len(record.actions) > _LONGEST_RECORD:
        raise Unreadable(f"it has over {_LONGEST_RECORD} moves")
    return record


class GoGame:
    """Colours are "b" and "w", and points are actions. Errors carry GTP's own words."""

    def __init__(self, agent: TrainedAgent) -> None:
        sheet = sheet_of(agent.config.env, agent.task.name)
        assert isinstance(sheet, GoSheet)
        self._agent, self.size = agent, sheet.size
        self._start: GoSheet = sheet
        self._positions: list[Position] = [Position(agent, sheet)]  # one more than moves
        self._moves: list[tuple[str, int]] = []

    @property
    def sheet(self) -> GoSheet:
        return _sheet(self._positions[-1])

    @property
    def to_move(self) -> str:
        return "bw"[(len(self.sheet.actions) + self.sheet.white_first) % 2]

    def stones(self, colours: str = "bw") -> list[int]:
        occupied = self.sheet.board.list_occupied_points()
        return [self._action(point) for colour, point in occupied if colour in colours]

    def facing(self, colour: str) -> Position:
        """The position with that colour to move."""
        if colour == self.to_move:
            return self._positions[-1]
        # A pass for the other side would tell the search that one more pass ends the game.
        stones = self.stones("b"), self.stones("w")
        return Position(self._agent, GoSheet(self.size, self.sheet.komi, *stones, colour == "w"))

    def play(self, colour: str, action: int) -> None:
        """Refuses a ko's immediate recapture, but leaves superko to the controller's rules."""
        position = self.facing(colour).copy()
        try:
            position.push(action, strict=False)
        except UsageError:
            raise UsageError("illegal move") from None
        replies = action < self.size**2 and self._moves and self._moves[-1][0] != colour
        if replies and _sheet(self._positions[-2]).board.board == _sheet(position).board.board:
            raise UsageError("illegal move")
        self._positions.append(position)
        self._moves.append((colour, action))

    def undo(self) -> None:
        if not self._moves:
            raise UsageError("cannot undo")
        self._positions.pop()
        self._moves.pop()

    def clear(self) -> None:
        self._replay(GoSheet(self.size, self.sheet.komi), [])

    def set_komi(self, komi: float) -> None:
        start = self._start
        self._replay(
            GoSheet(self.size, komi, start.black, start.white, start.white_first), self._moves
        )

    def set_handicap(self, stones: list[int]) -> None:
        self._check_empty()
        points = self.size**2
        if not 2 <= len(set(stones)) == len(stones) < points or points in stones:
            raise UsageError("bad vertex list")
        self._replay(GoSheet(self.size, self.sheet.komi, stones, white_first=True), [])

    def fixed_handicap(self, count: int) -> list[int]:
        self._check_empty()
        if not 2 <= count <= _most_fixed(self.size):
            raise UsageError("invalid number of stones")
        return [self._action(point) for point in handicap_points(self.size, count)]

    def free_handicap(self, count: int, ranked: Callable[[Position], list[int]]) -> list[int]:
        """The usual points as far as they go, and then the best that `ranked` knows."""
        self._check_empty()
        if not 2 <= count < self.size**2:
            raise UsageError("invalid number of stones")
        usual = min(count, _most_fixed(self.size))
        stones = self.fixed_handicap(usual) if usual else []
        while len(stones) < count:
            position = Position(self._agent, GoSheet(self.size, self.sheet.komi, stones))
            stones.append(next(action for action in ranked(position) if action < self.size**2))
        return stones

    def load(self, path: str, before_move: int | None) -> None:
        """The main line of an SGF file. The game stays as it is if that cannot be played."""
        try:
            record = _read(path, self.size)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot load file: {error}") from None
        komi = self.sheet.komi if record.komi is None else record.komi
        start = GoSheet(self.size, komi)
        if isinstance(record.start, GoPosition):
            black, white = (np.flatnonzero(record.start.stones == x).tolist() for x in (1, -1))
            start = GoSheet(self.size, komi, black, white, bool(record.start.color))
        end = None if before_move is None else max(before_move - 1, 0)
        plies = enumerate(record.actions[:end], start.white_first)
        self._replay(start, [("bw"[ply % 2], action) for ply, action in plies])

    def score(self) -> str:
        """By Tromp-Taylor, under which every stone is alive."""
        lead = self.sheet.board.area_score() - self.sheet.komi
        return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"

    def drawing(self) -> str:
        return str(ascii_boards.render_board(self.sheet.board))

    def _replay(self, start: GoSheet, moves: list[tuple[str, int]]) -> None:
        self._start, self._positions, self._moves = start, [Position(self._agent, start)], []
        for colour, action in moves:
            self.play(colour, action)

    def _check_empty(self) -> None:
        if not self.sheet.board.is_empty():
            raise UsageError("board not empty")

    def _action(self, point: tuple[int, int]) -> int:
        return (self.size - 1 - point[0]) * self.size + point[1]
