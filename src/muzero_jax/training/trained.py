"""An agent with its weights: load it, let it play, ask it about positions."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from etils import epath
from jax import Array
from jax.typing import ArrayLike

from muzero_jax.acting.config import MAX_SIMULATIONS
from muzero_jax.acting.evaluation import play_episodes
from muzero_jax.acting.matches.arena import MAX_GAMES, Match, Played, play_match, tables
from muzero_jax.acting.matches.opponents import batch_size, seat_width, standard_seat, standard_size
from muzero_jax.acting.matches.saved_games import GameFolder
from muzero_jax.acting.matches.seats import Compiled, Seat
from muzero_jax.acting.observations import observed
from muzero_jax.acting.positions import set_up
from muzero_jax.agents.q_learning import QAgent
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.errors import UsageError, check_finite
from muzero_jax.core.types import Decision, PyTree, TimeStep
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import KOMI, Board
from muzero_jax.envs.task import Task
from muzero_jax.networks.assembly import MakeNetwork
from muzero_jax.records.notation import notation_for
from muzero_jax.search import Search
from muzero_jax.training.config import Config
from muzero_jax.training.custom import Custom
from muzero_jax.training.hardware import compile_cache
from muzero_jax.training.hardware.devices import WHOLE, Devices, on_one_device
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder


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
    name: str = "muzero-jax"
    _players: dict[int, ZeroAgent | QAgent] = dataclasses.field(
        default_factory=dict, init=False, repr=False
    )
    _compiled: dict[Any, Callable[..., Any]] = dataclasses.field(
        default_factory=dict, init=False, repr=False
    )

    def decide(self, step: TimeStep, simulations: int | None = None, seed: int = 0) -> Decision:
        """The action, policy and value for a batch of steps."""
        player = self.player(simulations)
        act = self._once(player, lambda: functools.partial(player.act, explore=None))
        decision: Decision = jax.device_get(act(self.params, jax.random.key(seed), step))
        check_finite(decision.value + np.sum(decision.policy, axis=-1))
        return decision

    def act(
        self,
        observation: PyTree,
        legal: ArrayLike | None = None,
        simulations: int | None = None,
        past: Sequence[tuple[PyTree, Any]] | None = None,
    ) -> Any:
        """The action for one observation, in the environment's own form.

        An agent with a history also needs `past`: the episode's observations and actions so far.
        """
        if self.config.agent.model == "rules":
            raise UsageError(
                "AlphaZero needs the game's state: use `analyze`, or `decide` on a TimeStep."
            )
        step = observed(self.task, self.config.agent.history, observation, legal, past)
        action = self.decide(step, simulations).action[0]
        return self.task.codec.native(action) if self.task.codec else action.tolist()

    def analyze(self, positions: Sequence[str], simulations: int | None = None) -> list[Analysis]:
        """Positions are the moves so far, such as "4453" in Connect Four."""
        env = self.config.env
        notation = notation_for(self.task.name, isinstance(env, Board) and env.encoding == "paper")
        if self.task.game is None or not isinstance(env, Board) or self.config.agent.history > 1:
            raise UsageError("Positions are for the built-in games, with no history. Use `decide`.")
        if isinstance(positions, str):
            raise UsageError(f"Give a list of positions, such as [{positions!r}].")
        analyses, size = [], standard_size(len(positions), self.player(simulations).simulations)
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
        """Each episode's return. In a two-player game, its result against random moves."""
        if not 1 <= episodes <= MAX_GAMES:
            raise UsageError(f"Episodes go from 1 to {MAX_GAMES:,}, not {episodes}.")
        if self.task.spec.num_players == 2:
            return self.match("random", episodes, simulations, seed).scores
        player = self.player(simulations)
        size = batch_size(episodes, player.simulations)

        def make() -> Callable[..., Array]:
            env = self.task.env(size, history=self.config.agent.history)
            return functools.partial(play_episodes, env, player)

        play = self._once((player, size), make)
        keys = jax.random.split(jax.random.key(seed), -(-episodes // size))
        scores = np.concatenate([play(self.params, key) for key in keys])[:episodes]
        check_finite(scores)
        return scores

    def match(
        self,
        opponent: TrainedAgent | str = "random",
        games: int = 100,
        simulations: int | None = None,
        seed: int = 0,
        *,
        opponent_simulations: int | None = None,
        engine_seconds: float = 0.1,
        opening_moves: int | None = None,
        save_games: str | os.PathLike[str] | None = None,
        on_game: Callable[[Played], None] = lambda game: None,
    ) -> Match:
        """Against another agent, or one that `eval --opponent` could name."""
        theirs = simulations if opponent_simulations is None else opponent_simulations
        if opponent == "random" and opening_moves is None:
            opening_moves = 0  # its games vary anyway, and an opening could lose one for us
        with contextlib.closing(self.opponent(opponent, games, theirs, engine_seconds)) as other:
            seat, folder = self.seat(tables(games, other), simulations), None
            if save_games is not None:
                folder = GameFolder.at(
                    save_games, self.config.env, self.task, (seat.name, other.name)
                )

            def finish(game: Played) -> None:
                if folder is not None:
                    folder.save(game)
                on_game(game)

            return play_match(self.task, seat, other, games, seed, opening_moves, finish)

    def seat(self, games: int, simulations: int | None = None) -> Compiled:
        """This agent as one side of a match of that many games."""
        player = self.player(simulations)
        width = seat_width(games, player.simulations)
        return Compiled(self.name, player, self.params, width, self.config.agent.history)

    def opponent(
        self,
        other: TrainedAgent | str,
        games: int,
        simulations: int | None = None,
        engine_seconds: float = 0.1,
    ) -> Seat:
        """The other side of such a match."""
        if self.task.spec.num_players != 2:
            raise UsageError(f"{self.task.name} has no opponent. Evaluate its returns.")
        if not isinstance(other, TrainedAgent):
            spec = os.fspath(other)
            seat = standard_seat(spec, self.config.env, self.task, games, engine_seconds)
            if seat is not None:
                return seat
            other = self._load_opponent(spec)
        if other._rules != self._rules:
            raise UsageError(f"The opponent plays {other._rules}, not {self._rules}.")
        if (other.config.agent, other.custom) == (self.config.agent, self.custom):
            alike = self.seat(games, simulations)  # one compilation serves both
            return dataclasses.replace(alike, name=other.name, params=other.params)
        return other.seat(games, simulations)

    def player(self, simulations: int | None = None) -> ZeroAgent | QAgent:
        """The pure `Player` to which `params` belong."""
        count = self.config.agent.play_simulations if simulations is None else simulations
        if not 0 <= count <= MAX_SIMULATIONS:
            raise UsageError(f"simulations must be from 0 to {MAX_SIMULATIONS:,}, not {count}.")
        if count not in self._players:
            self._players[count] = self.custom.agent(self.config, self.task, count)
        return self._players[count]

    def _load_opponent(self, spec: str) -> TrainedAgent:
        path, _, iteration = spec.rpartition("@")
        if RunFolder.at(spec).path.is_dir() or not (path and iteration.isdecimal()):
            path, iteration = spec, ""
        folder = RunFolder.at(path)
        if not (spec and folder.path.is_dir()):
            raise UsageError(
                f"There is no opponent {spec!r}. Give 'random' or a run's folder, or else "
                "rollouts:N, RUN@ITERATION, gtp:COMMAND, uci:COMMAND or usi:COMMAND."
            )
        own: dict[str, Any] = {
            name: getattr(self.custom, name, None) for name in folder.describe()[1]
        }
        return load(path, iteration=int(iteration) if iteration else None, **own)

    @property
    def _rules(self) -> str:
        """What two agents must share to meet."""
        env, details = self.config.env, []
        if isinstance(env, Board):
            details += [f"komi {env.komi}"] * (env.komi not in (None, KOMI))
            details += ["the paper's encoding"] * (env.encoding == "paper")
        return " with ".join([self.task.name, *details])

    def _once(self, key: Any, make: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
        if key not in self._compiled:
            self._compiled[key] = jax.jit(make())
        return self._compiled[key]


def load(
    path: str | os.PathLike[str],
    search: Search | None = None,
    *,
    best: bool = False,
    iteration: int | None = None,
    env: Any = None,
    network: MakeNetwork | None = None,
) -> TrainedAgent:
    """The agent of a run's latest checkpoint, of its `best` evaluation, or of an `iteration`.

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
    if best and iteration is not None:
        raise UsageError("Ask for the best agent or for an iteration's, not both.")
    if best and not Shelf(folder.best, Devices.of(1)).numbers():
        raise UsageError(f"{folder.path} has not been evaluated yet, so it has no best agent.")
    compile_cache.enable()
    name = folder.path.name + ("" if iteration is None else f"@{iteration}")
    task = make_task(config.env, env)
    agent = TrainedAgent(config, task, None, Custom(search, env, network), name)
    place = folder.best if best else folder.checkpoints if iteration is None else folder.agents
    agent.params = read_params(place, agent, iteration)
    return agent


def read_params(place: epath.Path, agent: TrainedAgent, number: int | None = None) -> PyTree:
    """Weights for `agent` from a shelf: the newest, or those with that number."""
    shelf = Shelf(place, Devices.of(1))
    if number is not None and number not in (saved := shelf.numbers()):
        choices = ", ".join(map(str, saved)) or "none yet"
        raise UsageError(f"No agent was kept of iteration {number}. Choose from: {choices}.")
    shapes = jax.eval_shape(lambda: agent.player().init(jax.random.key(0)))
    _, parts = shelf.restore({"agent": shelf.devices.place(WHOLE, shapes)}, number)
    return on_one_device(parts["agent"])
