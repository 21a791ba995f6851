"""Matches. All games move together, and each side decides only those in which it is to move."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from muzero_jax.acting.matches.elo import elo_interval, fit_ratings
from muzero_jax.acting.matches.seats import Compiled, Ending, Seat, Turn
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Env, PyTree, Spec, TimeStep
from muzero_jax.envs.task import Task

MAX_GAMES = 1_000_000
_MOST_TABLES = 512  # so that memory does not grow with a match
_TABLES_FOR_AN_ENGINE = 8


@dataclasses.dataclass
class Played:
    """One game, from the side of the match's first seat."""

    number: int  # from 1
    started: bool
    actions: list[int] = dataclasses.field(default_factory=list)
    score: float | None = 0.0  # None if it was aborted
    ending: str = ""  # why, where the rules did not end it


@dataclasses.dataclass(frozen=True)
class Match:
    wins: int
    draws: int
    losses: int
    distinct_games: int
    elo: float  # above the opponent
    elo_low: float  # a 95% interval
    elo_high: float
    aborted: list[dict[str, Any]]  # games that count for nobody, each with its reason
    names: tuple[str, str] = dataclasses.field(repr=False)
    games: list[Played] = dataclasses.field(repr=False)

    @classmethod
    def of(cls, names: tuple[str, str], games: list[Played]) -> Match:
        scored = [game for game in games if game.score is not None]
        if not scored:
            raise UsageError(f"No game could be finished. In the first, {games[0].ending}")
        signs = np.sign([game.score or 0.0 for game in scored])
        wins, draws, losses = (int(np.sum(signs == sign)) for sign in (1, 0, -1))
        distinct = len({tuple(game.actions) for game in scored})
        aborted = [{"game": g.number, "reason": g.ending} for g in games if g.score is None]
        elo = elo_interval(wins + draws / 2, len(scored))
        return cls(wins, draws, losses, distinct, *elo, aborted, names, games)

    @property
    def scores(self) -> np.ndarray:
        return np.array([game.score for game in self.games if game.score is not None], np.float32)


def tables(games: int, *seats: Seat) -> int:
    """How many games are played at once. An outside engine gains nothing from many."""
    compiled = all(isinstance(seat, Compiled) for seat in seats)
    return min(games + games % 2, _MOST_TABLES if compiled else _TABLES_FOR_AN_ENGINE)


def play_match(
    task: Task,
    seat: Seat,
    opponent: Seat,
    games: int,
    seed: int = 0,
    opening_moves: int | None = None,
    on_game: Callable[[Played], None] = lambda game: None,
) -> Match:
    """The sides take turns to start, and each pair of games shares a random opening."""
    if task.spec.num_players != 2:
        raise UsageError(f"{task.name} has no opponent. Evaluate its returns.")
    if not 1 <= games <= MAX_GAMES:
        raise UsageError(f"Games go from 1 to {MAX_GAMES:,}, not {games}.")
    if opening_moves is None:
        # Without openings two deterministic players would repeat the same two games.
        opening_moves = 0 if task.uncertain else min(task.spec.max_steps // 8, 4)
    if not 0 <= opening_moves < task.spec.max_steps:
        most = task.spec.max_steps - 1
        raise UsageError(f"Openings have from 0 to {most} moves, not {opening_moves}.")
    seats, generator = (seat, opponent), np.random.default_rng(seed)
    history = max((x.history for x in seats if isinstance(x, Compiled)), default=1)
    size = tables(games, *seats)
    env = dataclasses.replace(task, host=None).env(size, history=history)
    played = [Played(index + 1, started=index % 2 == 0) for index in range(games)]
    for start in range(0, games, size):
        for game in _play(env, size, seats, played[start : start + size], opening_moves, generator):
            on_game(game)
    return Match.of((seat.name, opponent.name), played)


def rate(
    task: Task,
    seats: Sequence[Seat],
    pairs: Sequence[tuple[int, int]],
    games: int,
    seed: int,
    on_match: Callable[[int, int, Match], None],
) -> tuple[list[float], list[float]]:
    """Plays each pair of seats. Returns their Elo over the first, and the intervals' radii."""
    points = np.zeros((len(seats), len(seats)))
    for done, (i, j) in enumerate(pairs, 1):
        match = play_match(task, seats[i], seats[j], games, seed + done)
        points[i, j], points[j, i] = match.wins + match.draws / 2, match.losses + match.draws / 2
        on_match(done, len(pairs), match)
    elo, radius = fit_ratings(points)
    return elo.tolist(), radius.tolist()


def _play(
    env: Env,
    size: int,
    seats: tuple[Seat, Seat],
    games: list[Played],
    opening_moves: int,
    generator: np.random.Generator,
) -> Iterator[Played]:
    """Fills in the games, and yields each as it ends."""

    def seed() -> int:
        return int(generator.integers(2**31))

    state, step = _reset(env, np.int32(seed()))
    step = jax.device_get(step)
    side = np.zeros(size, int)  # +1 on the first seat's turn, -1 on the other's, 0 once over
    side[: len(games)] = [1 if game.started else -1 for game in games]
    for time in range(env.spec.max_steps):
        if not side.any():
            return
        action = step.legal.argmax(-1).astype(np.int32)
        if time < opening_moves:
            action = _paired_moves(env.spec, step.legal, generator)
        for sign, seat in zip((1, -1), seats, strict=True):
            rows = np.flatnonzero(side == sign).tolist()
            if time < opening_moves or not rows:
                continue
            own = jax.tree.map(lambda x, rows=rows: x[rows], step)
            turn = Turn(
                [games[i].number for i in rows], [games[i].actions for i in rows], own, seed()
            )
            for row, choice in zip(rows, seat.choose(turn), strict=True):
                if not isinstance(choice, Ending) and not _allows(step.legal[row], choice):
                    choice = Ending(f"move {time + 1} is not legal by our rules.")
                if isinstance(choice, Ending):
                    games[row].score = -float(sign) if choice.resigned else None
                    games[row].ending, side[row] = f"{seat.name}: {choice.reason}", 0
                    yield games[row]
                else:
                    action[row] = choice
        state, step = _step(env, state, np.int32(seed()), action)
        step = jax.device_get(step)
        for row in np.flatnonzero(side).tolist():
            game = games[row]
            game.actions.append(int(action[row]))
            game.score = (game.score or 0.0) + float(side[row] * step.reward[row])
            if step.last[row]:
                yield game
        side = np.where(step.last, 0, np.where(step.discount < 0, -side, side))


def _allows(legal: np.ndarray, action: int) -> bool:
    return 0 <= action < len(legal) and bool(legal[action])


def _paired_moves(spec: Spec, legal: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    draws = generator.random(legal[::2].shape).repeat(2, axis=0)
    if spec.action_grid is not None:  # so that nobody opens with a pass
        draws += np.isin(np.arange(spec.num_actions), spec.action_grid)
    return np.where(legal, draws, -1).argmax(-1).astype(np.int32)


@functools.partial(jax.jit, static_argnums=0)
def _reset(env: Env, seed: Array) -> tuple[PyTree, TimeStep]:
    return env.reset(jax.random.key(seed))


@functools.partial(jax.jit, static_argnums=0)
def _step(env: Env, state: PyTree, seed: Array, action: Array) -> tuple[PyTree, TimeStep]:
    return env.step(state, jax.random.key(seed), action)
