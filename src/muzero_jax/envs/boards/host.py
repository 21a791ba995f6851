"""envpool's board games as `Simulators` that play exactly as the games from pgx do."""

import warnings
from typing import Any

import numpy as np

from muzero_jax.envs.boards.referees import Referee, View
from muzero_jax.envs.hosts.pool import Outcome

TASK_IDS = {
    "tic_tac_toe": "TicTacToe-v1",
    "connect_four": "ConnectFour-v1",
    "othello": "Othello-v1",
    "hex": "Hex-v1",
    "go": "ChineseGo19x19-v1",  # unlike envpool's plain Go, it masks superko
    "gardner_chess": "GardnerChess-v1",
    "chess": "Chess-v1",
    "animal_shogi": "AnimalShogi-v1",
    "shogi": "Shogi-v1",
}


class HostBoards:
    """The referee may end a game that envpool would go on with.

    A two-player pool can only step or reset all its games at once, so such a game's successor is
    played on a spare pool of one. Its slot idles until it is about to reset just as a game ends.
    """

    def __init__(self, options: dict[str, Any], referee: Referee, seeds: list[int]) -> None:
        self._options, self._referee, self._seeds = options, referee, seeds
        self._main = _Pool(options, seeds, referee.reads)
        self._spares: dict[int, _Pool] = {}
        self._last = np.ones(len(seeds), bool)

    def reset(self) -> Outcome:
        self._spares.clear()
        self._last[:] = True
        return self._judge(self._main.reset())

    def step(self, action: np.ndarray) -> Outcome:
        main = self._main
        for slot in np.flatnonzero(self._last).tolist():
            if main.over[slot]:
                self._spares.pop(slot, None)
            elif slot not in self._spares:
                seed = self._seeds[slot : slot + 1]
                self._spares[slot] = _Pool(self._options, seed, self._referee.reads)
        idle, sent = list(self._spares), action.copy()
        sent[idle] = main.illegal[idle]  # which ends the game
        view = main.step(sent)
        for slot, spare in self._spares.items():
            row = spare.reset() if self._last[slot] else spare.step(action[slot : slot + 1])
            for name, values in row.items():
                view[name][slot] = values[0]
        return self._judge(view)

    def _judge(self, view: View) -> Outcome:
        first = self._last
        self._referee.correct(view, first)
        last = self._last = view["over"]
        view["legal"][last] = True
        # The players alternate in all these games: a pass is a move.
        discount = np.where(first, 1, np.where(last, 0, -1))
        return Outcome(
            view["obs"], view["legal"], np.where(first, 0, view["reward"]), discount, last
        )


class _Pool:
    """One row a game, in order, as the player to move sees it."""

    def __init__(self, options: dict[str, Any], seeds: list[int], reads: tuple[str, ...]) -> None:
        import envpool  # slow to import

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # of bounds that we never read
            self._pool = envpool.make_gymnasium(**options, num_envs=len(seeds), seed=seeds)
        self._reads = reads
        self._mover = np.zeros(len(seeds), int)

    def reset(self) -> View:
        obs, info = self._pool.reset()
        return self._view(obs, np.zeros(len(obs)), np.zeros(len(self._mover), bool), info)

    def step(self, action: np.ndarray) -> View:
        obs, reward, terminated, _, info = self._pool.step(action.astype(np.int32))
        return self._view(obs, reward, terminated, info)

    def _view(self, obs: np.ndarray, reward: np.ndarray, over: np.ndarray, info: Any) -> View:
        # Rows come in the order that threads finish, with a pair in `obs` and `reward` for each.
        order = np.argsort(info["env_id"])
        moved, self._mover = self._mover, info["current_player"][order]
        legal = info["legal_action_mask"][order]
        self.over, self.illegal = over[order], legal.argmin(-1)
        return {
            "obs": obs[2 * order + self._mover],
            "legal": legal,
            "reward": reward[2 * order + moved],
            "over": self.over.copy(),
        } | {name: info[name][order] for name in self._reads}
