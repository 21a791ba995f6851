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
from muzero_jax.acting.observations import observed
from muzero_jax.acting.positions import set_up
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.core.types import Decision, Player, PyTree, TimeStep
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board
from muzero_jax.envs.task import Task
from muzero_jax.networks.assembly import MakeNetwork
from muzero_jax.records.notation import notation_for
from muzero_jax.search import Search
from muzero_jax.training import compile_cache
from muzero_jax.training.checkpoints import Shelf
from muzero_jax.training.config import Config
from muzero_jax.training.custom import Custom
from muzero_jax.training.devices import WHOLE, Devices, on_one_device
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
    custom: Custom = Custom()
    _players: dict[int, ZeroAgent] = dataclasses.field(default_factory=dict, init=False, repr=False)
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
        self,
        observation: PyTree,
        legal: ArrayLike | None = None,
        simulations: int | None = None,
        past: Sequence[tuple[PyTree, int]] | None = None,
    ) -> int:
        """MuZero's action for one observation.

        An agent with a history also needs `past`: the episode's observations and actions so far.
        """
        if self.config.agent.model == "rules":
            raise UsageError(
                "AlphaZero needs the game's state: use `analyze`, or `decide` on a TimeStep."
            )
        step = observed(self.task, self.config.agent.history, observation, legal, past)
        return self.task.first_action + int(self.decide(step, simulations).action[0])

    def analyze(self, positions: Sequence[str], simulations: int | None = None) -> list[Analysis]:
        """Positions are the moves so far, such as "4453" in Connect Four."""
        notation = notation_for(self.task.name)
        built_in = isinstance(self.config.env, Board)
        if self.task.game is None or not built_in or self.config.agent.history > 1:
            raise UsageError("Positions are for the built-in games, with no history. Use `decide`.")
        if isinstance(positions, str):
            raise UsageError(f"Give a list of positions, such as [{positions!r}].")
        analyses, size = [], self._batch_size(len(positions), simulations)
        for start in range(0, len(positions), size):
            batch = list(positions[start : start + size])
            step = set_up(self.task.game, notation, batch + [""] * (size - len(batch)), start + 1)
            decision, legal = self.decide(step, simulations), np.asarray(step.legal)
            for i, position in enumerate(batch):
                names = {a: notation.name(position, a) for a in np.flatnonzero(legal[i]).tolist()}
                policy = {name: float(decision.policy[i, a]) for a, name in names.items()}
                move = names[int(decision.action[i])]
                analyses.append(Analysis(move, float(decision.value[i]), policy))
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
        if opponent is not None and opponent._rules != self._rules:
            raise UsageError(f"The opponent plays {opponent._rules}, not {self._rules}.")
        return Match.of(self._play(games, simulations, seed, opponent))

    def player(self, simulations: int | None = None) -> ZeroAgent:
        """The pure `Player` to which `params` belong."""
        count = self.config.agent.play_simulations if simulations is None else simulations
        if not 0 <= count <= MAX_SIMULATIONS:
            raise UsageError(f"simulations must be from 0 to {MAX_SIMULATIONS:,}, not {count}.")
        if count not in self._players:
            self._players[count] = self.custom.agent(self.config, self.task, count)
        return self._players[count]

    @property
    def _rules(self) -> str:
        """What two agents must share to meet."""
        env, history = self.config.env, self.config.agent.history
        details = [f"a history of {history}"] * (history > 1)
        if isinstance(env, Board):
            details += [f"komi {env.komi}"] * (env.komi not in (None, 7.5))
            details += ["the paper's encoding"] * (env.encoding == "paper")
        return " with ".join([self.task.name, *details])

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
            opening_moves = 0 if self.task.uncertain else min(self.task.spec.max_steps // 4, 4)
        elif self.task.spec.num_players == 2:
            players.append(RandomPlayer())
        size = self._batch_size(count, simulations)

        def make() -> Callable[..., Played]:
            env = self.task.env(size, history=self.config.agent.history)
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


def load(
    path: str | os.PathLike[str],
    search: Search | None = None,
    *,
    best: bool = False,
    env: Any = None,
    network: MakeNetwork | None = None,
) -> TrainedAgent:
    """The agent of a run's latest checkpoint, or the one with its `best` evaluation.

    It plays with `search`, or else `agent.search`. A run that was given its own `env` or `network`
    needs them again.
    """
    folder = RunFolder.at(path)
    config, trained_with = folder.describe()
    for name, part in (("env", env), ("network", network)):
        if part is None and name in trained_with:
            raise UsageError(
                f"{folder.path} was trained with a script's own {name}, {trained_with[name][:80]}. "
                f"Open it in Python, with muzero_jax.load(path, {name}=...)."
            )
        if part is not None and name not in trained_with:
            raise UsageError(f"{folder.path} has no {name} of its own. Load it without {name}=.")
    shelf = Shelf(folder.best if best else folder.checkpoints, Devices.of(1))
    if best and not shelf.numbers():
        raise UsageError(f"{folder.path} has not been evaluated yet, so it has no best agent.")
    compile_cache.enable()
    agent = TrainedAgent(config, make_task(config.env, env), None, Custom(search, env, network))
    shapes = jax.eval_shape(lambda: agent.player().init(jax.random.key(0)))
    _, parts = shelf.restore({"agent": shelf.devices.place(WHOLE, shapes)})
    agent.params = on_one_device(parts["agent"])
    return agent
