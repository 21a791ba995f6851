"""One game in progress, as people write it and as an agent sees it."""

import copy
import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.acting.positions import begin, follow
from muzero_jax.core import history
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Game, TimeStep
from muzero_jax.envs.config import Board
from muzero_jax.records.notation import notation_for
from muzero_jax.records.sheets import GoSheet, Sheet, sheet_of
from muzero_jax.training.hardware.compile_cache import UNOPTIMISED
from muzero_jax.training.trained import TrainedAgent


class Position:
    """A sheet, and the `TimeStep` after each of its moves.

    Moves may go on past an ending of ours, such as a repetition: `outcome` says where one is.
    """

    def __init__(self, agent: TrainedAgent, sheet: Sheet | None = None) -> None:
        """The usual start, or else a copy of `sheet` with its set-up, komi and moves."""
        task, env = agent.task, agent.config.env
        if task.game is None or task.uncertain or not isinstance(env, Board):
            raise UsageError(f"{task.name} is not a built-in board game without chance.")
        self.sheet = sheet_of(env, task.name) if sheet is None else sheet.copy()
        self.komi: float | None = getattr(self.sheet, "komi", None)
        self._rules = (task.game, agent.config.agent.history)
        komi = None if self.komi is None else np.float32(self.komi)
        self._steps: list[TimeStep] = [jax.device_get(_begin(*self._rules, self.sheet.start, komi))]
        for action in self.sheet.actions:
            self._steps.append(self._after(action))

    @property
    def step(self) -> TimeStep:
        """A batch of one, in NumPy arrays, with the history that the agent expects."""
        return self._steps[-1]

    @property
    def legal(self) -> list[int]:
        """Empty only where the mover has no move at all."""
        if _state(self.step).terminated[0]:
            return []
        return [*np.flatnonzero(self.step.legal[0]).tolist()]

    @property
    def mover(self) -> int:
        """0 if the side that has the sheet's first move is to move, and else 1."""
        return int(_player(self.step) != _player(self._steps[0]))

    @property
    def outcome(self) -> float | None:
        """For the side that has the first move, if the game ends here by our rules."""
        if not self.step.last[0]:
            return None
        return float(_state(self.step).rewards[0, _player(self._steps[0])]) + 0.0

    def push(self, move: int | str, strict: bool = True) -> None:
        """Plays an action or a named move. Without `strict`, only the sheet checks it."""
        action = self.sheet.action(move) if isinstance(move, str) else int(move)
        if strict and action not in self.legal:
            raise UsageError(f"{str(move)[:20]} is not legal here.")
        step = self._after(action)
        self.sheet.push(action)
        self._steps.append(step)

    def undo(self) -> None:
        self.sheet.pop()
        self._steps.pop()

    def copy(self) -> Position:
        twin = copy.copy(self)
        twin.sheet, twin._steps = self.sheet.copy(), list(self._steps)
        return twin

    def names_along(self, actions: Iterable[int]) -> list[str]:
        """A line's moves, up to the first illegal one, which a learned model may well plan."""
        ahead, played = self.copy(), len(self.sheet.actions)
        for action in actions:
            if action not in ahead.legal:
                break
            ahead.push(action)
            if ahead.outcome is not None:
                break
        return list(ahead.sheet.names[played:])

    def _after(self, action: int) -> TimeStep:
        step: TimeStep = jax.device_get(_follow(*self._rules, self.step, np.int32(action)))
        return step


def compile_positions(agent: TrainedAgent) -> None:
    """So that no move, FEN, SFEN or handicap has to wait for the compiler."""
    position = Position(agent)
    position.push(position.legal[0])
    sheet = sheet_of(agent.config.env, agent.task.name)
    if isinstance(sheet, GoSheet):
        Position(agent, GoSheet(sheet.size, sheet.komi, white_first=True))
    elif agent.task.name in ("chess", "shogi"):
        sheet.start = notation_for(agent.task.name).parse("")
        Position(agent, sheet)


def _state(step: TimeStep) -> Any:
    """pgx's own, which shogi in the paper's encoding wraps."""
    return getattr(step.game, "inner", step.game)


def _player(step: TimeStep) -> int:
    return int(_state(step).current_player[0])


@functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=UNOPTIMISED)
def _begin(game: Game, length: int, start: Any, komi: Array | None) -> TimeStep:
    step: TimeStep = jax.tree.map(lambda x: x[None], begin(game, start, komi))
    return step if length == 1 else step._replace(obs=history.start(step.obs, length))


@functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=UNOPTIMISED)
def _follow(game: Game, length: int, before: TimeStep, action: Array) -> TimeStep:
    state = jax.tree.map(lambda x: x[0], before.game)
    step: TimeStep = jax.tree.map(lambda x: x[None], follow(game, state, action))
    if length == 1:
        return step
    return step._replace(obs=history.push(before.obs, step.obs, action[None], jnp.zeros(1, bool)))
