"""The one run behind the page, with its compiled agent."""

import contextlib
import operator
import os
import secrets
from typing import Any

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree
from muzero_jax.envs.config import Board
from muzero_jax.play.diagram import side_names
from muzero_jax.play.episode import Episode
from muzero_jax.play.position import Position
from muzero_jax.play.thinker import Thinker
from muzero_jax.play.web.answers import Json, episode_json, position_json, thought_json
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder
from muzero_jax.training.trained import TrainedAgent, load, read_params

_STRENGTHS = (0, 16, 64, 256, 1024, 4096)
KEPT = 8  # episodes, and checkpoints' weights: one for each tab that may be in use
# Go takes a move back by playing all the others again, so far enough back it is faster to restart.
_MOST_UNDONE = 32


class Served:
    """For one thread at a time. Tabs share no game: each request brings its own moves."""

    def __init__(self, path: str | os.PathLike[str], **parts: Any) -> None:
        """`parts` go to `load`. Whatever the default strength needs is compiled here."""
        self.folder, self._parts = RunFolder.at(path), parts
        self._config, own = self.folder.describe()
        self._lacks_parts = bool(own.keys() - parts.keys())
        self._stage: Games | Episodes | None = None
        self._weights: dict[int, PyTree] = {}
        self._iteration, self._problem = 0, ""
        self.describe()

    def describe(self) -> Json:
        """First moves on to the newest checkpoint."""
        numbers = Shelf(self.folder.checkpoints, Devices.of(1)).numbers()
        if self._stage is None and not self._problem and numbers:
            self._open()
        about = {"name": self.folder.path.name, "mode": None}
        if self._stage is None:
            waiting = "The run has no checkpoint yet. Play begins when it has one."
            return about | {"problem": self._problem or waiting, "waiting": not self._problem}
        self._read_newest(self._stage.agent, numbers)
        task = self._stage.agent.task.name
        return about | self._stage.describe() | {"task": task, "iteration": self._iteration}

    def games(self, iteration: int | None = None) -> Games:
        if not isinstance(self._stage, Games):
            raise UsageError("This run has no game to play. Reload the page.")
        self._use(self._stage, iteration)
        return self._stage

    def episodes(self, iteration: int | None = None) -> Episodes:
        if not isinstance(self._stage, Episodes):
            raise UsageError("This run has no episode to watch. Reload the page.")
        self._use(self._stage, iteration)
        return self._stage

    def _open(self) -> None:
        if self._lacks_parts:
            self._problem = (
                "This run has a script's own environment or network, so only its curves are shown. "
                "To play it, call muzero_jax.play.web.server.serve(path, env=..., network=...)."
            )
            return
        agent = load(self.folder.path, **self._parts)
        task = agent.task
        if task.spec.num_players == 1:
            self._stage = Episodes(agent)
        elif task.uncertain or not isinstance(agent.config.env, Board):
            self._problem = f"The page has no board for {task.name}, so only its curves are shown."
        else:
            self._stage = Games(agent)

    def _read_newest(self, agent: TrainedAgent, numbers: list[int]) -> None:
        if self.folder.describe()[0] != self._config:
            raise UsageError("The folder now holds another run. Start muzero-jax serve again.")
        for number in reversed(numbers):
            # Training may have removed it since, or be writing it.
            with contextlib.suppress(UsageError):
                if number not in self._weights:
                    weights = read_params(self.folder.checkpoints, agent, number)
                    _keep(self._weights, number, weights)
                self._iteration = number
                return

    def _use(self, stage: Games | Episodes, iteration: int | None) -> None:
        """A game keeps the weights that it began with, whatever another tab has loaded since."""
        if iteration is None:
            return
        if iteration not in self._weights:
            raise UsageError(f"The agent of iteration {iteration} is gone. Reload the page.")
        _keep(self._weights, iteration, self._weights[iteration])
        stage.use(self._weights[iteration])


class Games:
    def __init__(self, agent: TrainedAgent) -> None:
        self.agent, self._start = agent, Position(agent)
        self._position = self._start.copy()
        own = agent.player().simulations
        # Without a kept tree, a position gives the same search whatever any tab asked before.
        # A search of the default size could not fill a batch of leaves, and would still pay for it.
        self._thinker = Thinker(agent, capacity=max(own, _STRENGTHS[-1]), leaves=1, reuse=False)
        self._default = min(own, self._thinker.capacity)
        offered = (0,) if agent.player().plain_model is None else _STRENGTHS
        self._strengths = sorted(
            {x for x in offered if x <= self._thinker.capacity} | {self._default}
        )

    def describe(self) -> Json:
        strength = {"strengths": self._strengths, "simulations": self._default}
        sides = side_names(self.agent.task.name)
        return {"mode": "game", "sides": sides, "komi": self._start.komi, **strength}

    def use(self, weights: PyTree) -> None:
        self._thinker.use(weights)

    def position(self, moves: list[int]) -> Json:
        return position_json(self.agent.task.name, self._after(moves))

    def move(self, moves: list[int], simulations: int) -> Json:
        """The agent's search, and the position after its choice."""
        _check_strength(simulations, self._strengths)
        position = _unfinished(self._after(moves))
        thought = self._thinker.think(position, simulations)
        searched = thought_json(thought, position.sheet.name)
        return {"thought": searched, "position": self.position([*moves, thought.action])}

    def _after(self, moves: list[int]) -> Position:
        played = self._position.sheet.actions
        shared = [*map(operator.eq, played, moves, strict=False), False].index(False)
        if len(played) - shared > _MOST_UNDONE:
            self._position, shared = self._start.copy(), 0
        position = self._position
        while len(position.sheet.actions) > shared:
            position.undo()
        for action in moves[shared:]:
            _unfinished(position).push(action)
        return position


class Episodes:
    def __init__(self, agent: TrainedAgent) -> None:
        self.agent = agent
        self._episodes: dict[str, Episode] = {}
        self._default = agent.player().simulations
        self._strengths = sorted({0, self._default, 4 * self._default})
        Episode(agent).advance(self._default)

    def describe(self) -> Json:
        return {"mode": "watch", "strengths": self._strengths, "simulations": self._default}

    def use(self, weights: PyTree) -> None:
        self.agent.params = weights

    def start(self, seed: int, replaces: str | None) -> Json:
        self._episodes.pop(replaces or "", None)
        token, episode = secrets.token_hex(8), Episode(self.agent, seed)
        _keep(self._episodes, token, episode)
        return episode_json(episode) | {"token": token}

    def step(self, token: str, simulations: int) -> Json:
        _check_strength(simulations, self._strengths)
        if (episode := self._episodes.get(token)) is None:
            raise UsageError("This episode is no longer kept. Start a new one.")
        _keep(self._episodes, token, episode)
        return episode_json(episode, episode.advance(simulations)) | {"token": token}


def _unfinished(position: Position) -> Position:
    if position.outcome is not None:
        raise UsageError("The game is over.")
    return position


def _check_strength(simulations: int, strengths: list[int]) -> None:
    if simulations not in strengths:
        raise UsageError(f"The strength is one of {strengths}, not {simulations}.")


def _keep[K, V](latest: dict[K, V], key: K, value: V) -> None:
    """Makes room by dropping what has gone unused for longest."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > KEPT:
        del latest[next(iter(latest))]
