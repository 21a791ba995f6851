"""An agent with its weights: load it, let it play, ask it about positions."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from muzero_jax.acting.evaluation import Match, Played, RandomPlayer, play_episodes
from muzero_jax.acting.positions import set_up
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.core.types import Decision, Player, PyTree, TimeStep
from muzero_jax.envs.task import Task, make_task
from muzero_jax.records.notation import NOTATIONS
from muzero_jax.search import Search
from muzero_jax.training.config import Config
from muzero_jax.training.run_folder import RunFolder

MAX_SIMULATIONS = 1_000_000
MAX_EPISODES = 1_000_000
# Work goes through in batches of about this many tree nodes, so that memory does not grow with it.
_NODES_PER_BATCH = 2**14


@dataclasses.dataclass(frozen=True)
class Analysis:
    move: str
    value: float  # for the player to move
    policy: dict[str, float]  # over the legal moves


@dataclasses.dataclass
class TrainedAgent:
    """Plays without noise. `simulations` of 0 is the network alone, and None the run's own."""

    config: Config
    task: Task
    params: PyTree
    search: Search | None = None
    _compiled: dict[Any, Callable[..., Any]] = dataclasses.field(
        default_factory=dict, init=False, repr=False
    )

    def decide(self, step: TimeStep, simulations: int | None = None, seed: int = 0) -> Decision:
        """The action, policy and value for a batch of steps."""
        player = self.player(simulations)
        act = self._once(player, lambda: functools.partial(player.act, explore=None))
        decision: Decision = jax.device_get(act(self.params, jax.random.key(seed), step))
        _check_finite(decision.value + np.sum(decision.policy, axis=-1))
        return decision

    def act(
        self, observation: ArrayLike, legal: ArrayLike | None = None, simulations: int | None = None
    ) -> int:
        """MuZero's action for one observation."""
        spec = self.task.spec
        if self.config.agent.model == "rules":
            raise UsageError(
                "AlphaZero needs the game's state: use `analyze`, or `decide` on a TimeStep."
            )
        if legal is None and self.task.game is not None:
            raise UsageError("A board game needs `legal`, the mask of moves that can be made.")
        obs = np.asarray(observation, np.float32)
        mask = np.ones(spec.num_actions, bool) if legal is None else np.asarray(legal, bool)
        fits = obs.shape == spec.observation_shape and mask.shape == (spec.num_actions,)
        if not (fits and mask.any()):
            raise UsageError(
                f"Expected an observation of shape {spec.observation_shape} and a mask of shape "
                f"{(spec.num_actions,)} with a legal move, not {obs.shape} and {mask.shape}."
            )
        zero, no = np.zeros(1, np.float32), np.zeros(1, bool)
        step = TimeStep(*jax.device_put((obs[None], mask[None], zero, zero, no, no, None)))
        return int(self.decide(step, simulations).action[0])

    def analyze(self, positions: Sequence[str], simulations: int | None = None) -> list[Analysis]:
        """Positions are the moves so far, such as "4453" in Connect Four."""
        notation = NOTATIONS.get(self.task.name)
        if notation is None or self.task.game is None:
            raise UsageError(f"Positions can be written for {', '.join(NOTATIONS)} only. Use eval.")
        if isinstance(positions, str):
            raise UsageError(f"Give a list of positions, such as [{positions!r}].")
        names, analyses = notation.names, []
        size = self._batch_size(len(positions), simulations)
        for start in range(0, len(positions), size):
            batch = list(positions[start : start + size])
            step = set_up(self.task.game, notation, batch + [""] * (size - len(batch)), start + 1)
            decision, legal = self.decide(step, simulations), np.asarray(step.legal)
            for i in range(len(batch)):
                policy = {names[a]: float(decision.policy[i, a]) for a in np.flatnonzero(legal[i])}
                analyses.append(
                    Analysis(names[decision.action[i]], float(decision.value[i]), policy)
                )
        return analyses

    def returns(
        self, episodes: int = 32, simulations: int | None = None, seed: int = 0
    ) -> np.ndarray:
        """Each episode's return. In a two-player game, its result against a random opponent."""
        return np.asarray(self._play(episodes, simulations, seed).score)

    def match(
        self,
        opponent: "TrainedAgent | None" = None,
        games: int = 100,
        simulations: int | None = None,
        seed: int = 0,
    ) -> Match:
        """Against another agent, or else random moves. The sides take turns to start."""
        if self.task.spec.num_players != 2:
            raise UsageError(f"{self.task.name} has no opponent. Evaluate its returns.")
        if opponent is not None and opponent.task.name != self.task.name:
            raise UsageError(f"The opponent plays {opponent.task.name}, not {self.task.name}.")
        return Match.of(self._play(games, simulations, seed, opponent))

    def player(self, simulations: int | None = None) -> ZeroAgent:
        """The pure `Player` to which `params` belong."""
        count = self.config.agent.play_simulations if simulations is None else simulations
        if not 0 <= count <= MAX_SIMULATIONS:
            raise UsageError(f"simulations must be from 0 to {MAX_SIMULATIONS:,}, not {count}.")
        return ZeroAgent(self.config.agent, self.task.spec, self.task.game, count, self.search)

    def _play(
        self, count: int, simulations: int | None, seed: int, opponent: "TrainedAgent | None" = None
    ) -> Played:
        if not 1 <= count <= MAX_EPISODES:
            raise UsageError(f"Episodes and games go from 1 to {MAX_EPISODES:,}, not {count}.")
        players: list[Player] = [self.player(simulations)]
        params, opening_moves = [self.params, opponent and opponent.params], 0
        if opponent is not None:
            # Without random openings two deterministic players would repeat the same two games.
            players.append(opponent.player(simulations))
            opening_moves = 2 if self.task.name == "tic_tac_toe" else 4
        elif self.task.spec.num_players == 2:
            players.append(RandomPlayer())
        size = self._batch_size(count, simulations)

        def make() -> Callable[..., Played]:
            env = self.task.env(size)
            return lambda params, key: play_episodes(env, players, params, key, opening_moves)

        play = self._once(("play", *players, size), make)
        keys = jax.random.split(jax.random.key(seed), -(-count // size))
        batches = [play(params, key) for key in keys]
        played = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)
        _check_finite(played.score)
        return played

    def _batch_size(self, count: int, simulations: int | None) -> int:
        most = max(_NODES_PER_BATCH // (self.player(simulations).simulations + 8), 1)
        size = -(-count // -(-count // most)) if count else 1
        # Several batches must be even, for the sides to alternate across them.
        return size + (size % 2 and size < count)

    def _once(self, key: Any, make: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
        if key not in self._compiled:
            self._compiled[key] = jax.jit(make())
        return self._compiled[key]


def _check_finite(numbers: Array | np.ndarray) -> None:
    if not np.all(np.isfinite(np.asarray(numbers))):
        raise NonFiniteError(
            "The network gave a non-finite number, so its moves would mean nothing."
        )


def load(path: str | os.PathLike[str], search: Search | None = None) -> TrainedAgent:
    """The agent of a run's latest checkpoint. It plays with `search`, or else `agent.search`."""
    folder = RunFolder.at(path)
    config, _ = folder.describe()
    saved = folder.checkpoints()
    if not saved:
        raise UsageError(f"{folder.path} has no checkpoint yet. Train it first.")
    agent = TrainedAgent(config, make_task(config.env), None, search)
    shapes = jax.eval_shape(lambda: agent.player().init(jax.random.key(0)))
    agent.params = folder.restore(saved[-1], {"agent": shapes})["agent"]
    return agent
