"""One episode of a one-player task, taken a step at a time so that it can be watched."""

import functools
import time
from typing import Any

import jax
import numpy as np
from jax import Array
from PIL import Image

from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core import history
from muzero_jax.core.errors import UsageError, check_finite
from muzero_jax.core.types import Game, PyTree, TimeStep
from muzero_jax.envs.hosts.pool import Outcome
from muzero_jax.play.diagram import Diagram, tiles_of
from muzero_jax.play.pictures import board_picture, minatar_picture
from muzero_jax.play.thought import Edge, Nodes, Thought
from muzero_jax.training.trained import TrainedAgent

_MINATAR_ACTIONS = ("wait", "left", "up", "right", "down", "fire")
_LONGEST_SIDE = 480


class Episode:
    """The agent plays as it does in evaluation."""

    def __init__(self, agent: TrainedAgent, seed: int = 0, drawn: bool = True) -> None:
        self.agent, self.steps, self.score = agent, 0, 0.0
        self.problem = ""  # why it has no pictures
        self._seed, self._simulators = seed, None
        task = agent.task
        if task.host is None:
            step = _reset(task.game, seed)
            if task.name != "2048" and not task.name.startswith("minatar-"):
                self.problem = f"There is no way to draw {task.name}."
        else:
            step = self._from_host(self._open(task.host, seed, drawn), first=True)
        self._see(step, None)

    @property
    def over(self) -> bool:
        return bool(self._step.last[0]) or self.steps >= self.agent.task.spec.max_steps

    @property
    def diagram(self) -> Diagram | None:
        return tiles_of(self._frame) if self.agent.task.name == "2048" else None

    def picture(self) -> Image.Image:
        if self.problem:
            raise UsageError(self.problem)
        if self._simulators is None:
            tiles = self.diagram
            return minatar_picture(self._frame) if tiles is None else board_picture(tiles)
        picture = Image.fromarray(self._simulators.render()[0])
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BOX, None)
        return picture

    def advance(self, simulations: int | None = None) -> Thought:
        """Takes a step, and tells how it was chosen."""
        if self.over:
            raise UsageError("The episode is over. Start another.")
        action, thought = self._think(simulations)
        if self._simulators is None:
            step = _step(self.agent.task.game, self._seed, self.steps, self._step.game, action)
        else:
            step = self._from_host(self._simulators.step(action), first=False)
        self._see(step, action)
        self.steps, self.score = self.steps + 1, self.score + float(self._step.reward[0])
        return thought

    def name(self, action: int) -> str:
        task: Any = self.agent.task
        if action >= task.spec.num_actions:
            return f"chance-{action - task.spec.num_actions}"
        if task.name == "2048":
            return _MINATAR_ACTIONS[1 + action]
        if task.name.startswith("minatar-"):
            return _MINATAR_ACTIONS[np.asarray(task.game.env.minimal_action_set)[action]]
        return str(action if task.codec is None else task.codec.native(action))

    @property
    def _frame(self) -> np.ndarray:
        frame: np.ndarray = history.newest(self._step.obs)[0]
        return frame

    def _open(self, host: Any, seed: int, drawn: bool) -> Outcome:
        self.problem = "It was started without pictures."
        if drawn:
            try:
                self._simulators = host([seed], render=True)
                outcome: Outcome = self._simulators.reset()
                self._simulators.render()
                self.problem = ""
                return outcome
            except Exception as error:  # each library has its own way to say that it cannot draw
                self.problem = f"There is no way to draw {self.agent.task.name}. {error}"
        self._simulators = host([seed])
        outcome = self._simulators.reset()
        return outcome

    def _from_host(self, outcome: Outcome, first: bool) -> TimeStep:
        like = self.agent.task.spec.observation
        obs = jax.tree.map(lambda x, to: np.asarray(x, to.dtype), outcome.obs, like)
        reward, discount = (np.asarray(x, np.float32) for x in (outcome.reward, outcome.discount))
        fields: Any = obs, outcome.legal, reward, discount, np.array([first]), outcome.last, None
        return TimeStep(*fields)

    def _see(self, step: TimeStep, action: np.ndarray | None) -> None:
        length = self.agent.config.agent.history
        if length > 1 and action is None:
            step = step._replace(obs=_start(step.obs, length, self.agent.task.spec.action_shape))
        elif length > 1:
            step = step._replace(obs=_push(self._step.obs, step.obs, action, step.first))
        self._step: TimeStep = jax.device_get(step)

    def _think(self, simulations: int | None) -> tuple[np.ndarray, Thought]:
        started, player = time.monotonic(), self.agent.player(simulations)
        spent = player.simulations
        if spent and _shows_tree(player):
            found = _search(player, self.agent.params, self._seed, self.steps, self._step)
            action, shares, words, value = jax.device_get(found)
            nodes = Nodes(words[0], shares[0])
        else:
            seed = (self._seed + self.steps) % 2**31
            action, shares, value = map(np.asarray, self.agent.decide(self._step, spent, seed))
            nodes = Nodes.unsearched(shares[0])
        check_finite(value + shares.sum())
        if (codec := self.agent.task.codec) is not None and codec.factored:
            moves, line = [], [f"{part:.3g}" for part in codec.native(action[0]).ravel()]
        else:
            moves = self._ranked(nodes, shares[0], int(action[0]))
            line = [self.name(action) for action in nodes.line(moves[0])]
        seconds = time.monotonic() - started
        return action, Thought(float(value[0]), spent, seconds, moves, line, nodes)

    def _ranked(self, nodes: Nodes, prior: np.ndarray, chosen: int) -> list[Edge]:
        tried = {edge.action: edge for edge in nodes.children()}
        legal = np.flatnonzero(self._step.legal[0]).tolist()
        edges = [tried.get(a) or Edge(a, float(prior[a]), 0, None, None) for a in legal]
        return sorted(edges, key=lambda edge: (edge.action != chosen, -edge.visits, -edge.prior))


def _shows_tree(player: object) -> bool:
    """A sampled search numbers its edges afresh at each node, and mctx's tree has no node table."""
    if not isinstance(player, ZeroAgent):
        return False
    return player.config.engine == "compact" and not player.config.sampling.actions


def _key(seed: Array, time: Array | int, use: int) -> Array:
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), time), 3)[use]


@functools.partial(jax.jit, static_argnums=0)
def _reset(game: Game, seed: Array) -> TimeStep:
    return jax.vmap(game.reset)(_key(seed, 0, 0)[None])


@functools.partial(jax.jit, static_argnums=0)
def _step(game: Game, seed: Array, time: Array, state: PyTree, action: Array) -> TimeStep:
    return jax.vmap(game.step)(state, _key(seed, time, 1)[None], action)


_start = jax.jit(history.start, static_argnums=(1, 2))
_push = jax.jit(history.push)


@functools.partial(jax.jit, static_argnums=0)
def _search(player: ZeroAgent, params: PyTree, seed: Array, time: Array, step: TimeStep) -> PyTree:
    """The agent's own search, with the tree that its `act` throws away."""
    model, policy, key = player.model, player.search_policy(noisy=False), _key(seed, time, 2)
    root = model.root(params, key, step)
    found = policy(params, key, root, model.step, player.simulations, ~step.legal)
    prior, tree = jax.nn.softmax(root.prior_logits, where=step.legal), found.search_tree
    # A search that fails gives NaN weights, which reach the value.
    value = tree.summary().qvalues[0, found.action] + 0 * found.action_weights.sum(-1)
    return found.action, prior, tree.nodes, value
