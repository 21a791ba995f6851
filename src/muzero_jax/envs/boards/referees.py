"""Corrections to envpool's board games, which mirror those to pgx's."""

import numpy as np

from muzero_jax.envs.boards import grids

View = dict[str, np.ndarray]
"""`obs`, `legal`, `reward`, `over` and entries of envpool's `info`, with one row a game."""


class Referee:
    """Leaves a game as envpool plays it."""

    reads: tuple[str, ...] = ()  # of envpool's `info`

    def correct(self, view: View, first: np.ndarray) -> None:
        """Changes a step in place. `first` marks the games that it starts."""


class GoReferee(Referee):
    reads = ("black_area", "white_area")

    def __init__(self, komi: float) -> None:
        self._komi = komi

    def correct(self, view: View, first: np.ndarray) -> None:
        view["reward"][view["black_area"] - view["white_area"] == self._komi] = 0


class GardnerReferee(Referee):
    reads: tuple[str, ...] = ("board", "turn")

    def __init__(self, size: int, max_steps: int) -> None:
        self._past = _Positions(size, max_steps)

    def correct(self, view: View, first: np.ndarray) -> None:
        past = self._past
        past.add(self._identity(view), first)
        # Each of the 8 positions in the observation ends with "not repeated" and "repeated".
        counts = np.stack([past.occurrences(ago).sum(-1) for ago in range(8)], -1)
        view["obs"][..., 12:112:14] = (counts <= 1)[:, None, None]
        view["obs"][..., 13:112:14] = (counts > 1)[:, None, None]
        view["over"] |= counts[:, 0] >= 3

    def _identity(self, view: View) -> list[np.ndarray]:
        return [view[name] for name in self.reads]


class ChessReferee(GardnerReferee):
    reads = ("board", "turn", "castling_rights")
    _FIFTH_RANK = grids.chess(8, 73)[3]
    _UP_RIGHT, _UP_LEFT = _FIFTH_RANK[:-1, 44], _FIFTH_RANK[1:, 57]

    def _identity(self, view: View) -> list[np.ndarray]:
        obs, legal = view["obs"], view["legal"]
        pawn, free = obs[:, 3, :, 0] > 0, obs[:, 2, :, :12].sum(-1) == 0
        right = pawn[:, :-1] & free[:, 1:] & legal[:, self._UP_RIGHT]
        left = pawn[:, 1:] & free[:, :-1] & legal[:, self._UP_LEFT]
        # The mask of a finished game is all true.
        return [*super()._identity(view), (right | left).any(-1) & ~view["over"]]


class ShogiReferee(Referee):
    reads = ("board", "turn", "hand")

    def __init__(self, size: int, max_steps: int) -> None:
        self._past = _Positions(size, max_steps)
        self._last_quiet = np.zeros((size, 2), int)  # of whoever has just moved, then of the other

    def correct(self, view: View, first: np.ndarray) -> None:
        self._past.add([view[name] for name in self.reads], first)
        quiet = self._last_quiet = np.where(first[:, None], 0, self._last_quiet[:, ::-1])
        quiet[:, 0] = np.where(view["obs"][:, 0, 0, -1], quiet[:, 0], self._past.moves)
        same = self._past.occurrences()
        fourfold = same.sum(-1) >= 4
        only_checked = (quiet <= same.argmax(-1)[:, None]).astype(int)
        view["reward"][fourfold] = (only_checked[:, 1] - only_checked[:, 0])[fourfold]
        view["over"] |= fourfold


class AnimalShogiReferee(Referee):
    reads = ("board", "turn", "hand")

    def __init__(self, size: int, max_steps: int) -> None:
        self._past = _Positions(size, max_steps)
        self._repeats = np.zeros((size, 8), int)  # of the latest positions, newest first

    def correct(self, view: View, first: np.ndarray) -> None:
        self._past.add([view[name] for name in self.reads], first)
        repeats = self._repeats = np.where(first[:, None], 0, np.roll(self._repeats, 1, axis=1))
        repeats[:, 0] = self._past.occurrences().sum(-1) - 1
        view["obs"][..., 22:192:24] = (repeats == 0)[:, None, None]
        view["obs"][..., 23:192:24] = (repeats == 1)[:, None, None]
        view["over"] |= repeats[:, 0] >= 2


class _Positions:
    """The hash of each game's position after each number of moves."""

    _WEIGHTS = np.random.default_rng(0).integers(2**63, size=128)

    def __init__(self, size: int, max_steps: int) -> None:
        self.moves = np.zeros(size, int)
        self._hashes = np.zeros((size, max_steps + 1), np.int64)
        self._games = np.arange(size)

    def add(self, parts: list[np.ndarray], first: np.ndarray) -> None:
        values = np.hstack([part.reshape(len(first), -1) for part in parts]).astype(np.int64)
        self.moves = np.where(first, 0, self.moves + 1)
        self._hashes[first] = 0
        self._hashes[self._games, self.moves] = values @ self._WEIGHTS[: values.shape[1]]

    def occurrences(self, ago: int = 0) -> np.ndarray:
        """After which numbers of moves each game stood as it did `ago` moves ago."""
        then = self._hashes[self._games, np.maximum(self.moves - ago, 0)]
        return (self._hashes == then[:, None]) & (self.moves >= ago)[:, None]
