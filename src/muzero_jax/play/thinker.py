"""Thinks about one position at a time, for so many simulations or seconds, or until stopped."""

import math
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

import jax
import mctx
import numpy as np

from muzero_jax.acting.config import MAX_SIMULATIONS
from muzero_jax.core.errors import UsageError, check_finite
from muzero_jax.core.types import PyTree
from muzero_jax.play.position import Position, compile_positions
from muzero_jax.play.thought import Edge, Nodes, Thought
from muzero_jax.play.tree_keeper import TreeKeeper
from muzero_jax.training.trained import TrainedAgent

_CALLS_PER_CHUNK = 8  # of the model, between looks at the clock
# Leaves that are chosen together cannot learn from each other, so they stay a small part of a tree.
_VISITS_PER_LEAF = 8
# A kept node counts its moves from an earlier root, and would in the end meet a false move cap.
_KEPT_FOR_MOVES = 16


class Thinker:
    """pUCT without noise. Everything is compiled on construction. For one thread at a time."""

    def __init__(
        self,
        agent: TrainedAgent,
        simulations: int | None = None,
        *,
        capacity: int = MAX_SIMULATIONS,
        megabytes: int = 128,
        leaves: int = 8,
        reuse: bool = True,
    ) -> None:
        """`simulations` is what `think` spends when given no limit; by default, the run's own.

        The tree holds `capacity` simulations, or as many as fit in `megabytes`. An agent with no
        `plain_model` ignores all limits but 0, and spends `simulations`.
        """
        for name, count in (("capacity", capacity), ("megabytes", megabytes), ("leaves", leaves)):
            if count < 1:
                raise UsageError(f"{name} must be at least 1, not {count}.")
        self.agent, self._leaves = agent, leaves
        default = agent.config.agent.play_simulations
        self.simulations: int = default if simulations is None else simulations
        model = agent.player(simulations).plain_model
        self._reuses = reuse and agent.config.agent.model == "rules"
        self._keeper: TreeKeeper | None = None
        self._searched: tuple[Position, np.ndarray] | None = None
        self._planted_at = 0
        self._call_seconds = 0.0  # of the latest model call
        self._reading_seconds = 0.0  # to read the latest tree into a `Thought`

        position = Position(agent)
        with ThreadPoolExecutor(1) as beside:  # the compiler releases the GIL
            rules = beside.submit(compile_positions, agent)
            if model is not None:
                self._keeper = TreeKeeper(
                    model, agent.params, position.step, leaves, capacity, megabytes << 20
                )
            rules.result()
        self.think(position, 0)
        self.think(position, 1)
        self.forget()

    @property
    def capacity(self) -> int:
        """The most simulations that one `think` can spend."""
        return self.simulations if self._keeper is None else self._keeper.capacity

    def use(self, params: PyTree) -> None:
        """Plays on with other weights of the same network."""
        self.agent.params = params
        if self._keeper is not None:
            self._keeper.use(params)
        self.forget()

    def forget(self) -> None:
        """The next `think` starts from an empty tree."""
        self._searched = None

    def think(
        self,
        position: Position,
        simulations: int | None = None,
        seconds: float | None = None,
        stop: threading.Event | None = None,
        report: Callable[[Thought], None] | None = None,
        *,
        among: Collection[int] | None = None,
        report_every: float = 0.5,
    ) -> Thought:
        """Ends at the first limit, at `stop`, or when the tree is full.

        0 simulations is the network alone. `seconds=math.inf` sets no limit at all. `report` is
        called every `report_every` seconds, and `among` narrows the choice of actions.
        """
        started = time.monotonic()
        legal = np.zeros(self.agent.task.spec.num_actions, bool)
        legal[[a for a in position.legal if among is None or a in among]] = True
        if not legal.any():
            raise UsageError("There is no legal move to find.")
        if simulations is None:
            simulations = self.simulations if seconds is None else MAX_SIMULATIONS
        if (keeper := self._keeper) is None:
            return self._decided(position, legal, simulations, started)

        root = keeper.evaluate(position.step)
        logits = np.where(legal, root.prior_logits[0].astype(np.float64), -np.inf)
        check_finite(root.value[0] + logits.max())
        prior = np.exp(logits - logits.max())
        prior /= prior.sum()

        def thought(nodes: Nodes, done: int) -> Thought:
            before, moves = time.monotonic(), _ranked(nodes, prior, legal)
            value = float(root.value[0]) if moves[0].q is None else moves[0].q
            variation = position.names_along(nodes.line(moves[0]))
            now = time.monotonic()
            self._reading_seconds = now - before
            return Thought(value, done, now - started, moves, variation, nodes)

        if simulations <= 0:
            return thought(Nodes.unsearched(prior), 0)

        self._move_root(keeper, position, root, legal)
        deadline = math.inf
        if seconds is not None:
            deadline = started + seconds - min(self._reading_seconds, seconds / 4)
        kept, done, reported = keeper.used, 0, started
        simulations = min(simulations, keeper.capacity - kept)
        while done < simulations and not (done and stop and stop.is_set()):
            before = time.monotonic()
            if not (count := self._chunk(kept + done, simulations - done, deadline - before)):
                break
            keeper.grow(count)
            check_finite(np.float32(0 if keeper.finite else math.nan))
            done, now = keeper.used - kept, time.monotonic()
            self._call_seconds = (now - before) / -(-count // self._leaves)
            if report is not None and now - reported >= report_every:
                report(thought(Nodes(keeper.words, prior), done))
                reported = time.monotonic()
        return thought(Nodes(keeper.words, prior), done)

    def _chunk(self, size: int, wanted: int, seconds: float) -> int:
        """How many simulations to run before the next look at the clock."""
        calls = min(_CALLS_PER_CHUNK, seconds / max(self._call_seconds, 1e-6))
        if calls < 1:
            self._call_seconds /= 2  # or one slow call would rule out all later ones
            return 0
        return min(wanted, int(calls) * self._leaves, max(size // _VISITS_PER_LEAF, 1))

    def _move_root(
        self, keeper: TreeKeeper, position: Position, root: mctx.RootFnOutput, legal: np.ndarray
    ) -> None:
        node, played = self._node_of(keeper, position, legal), len(position.sheet.actions)
        self._searched = None
        if node is None:
            keeper.advance(0, root, legal)
            self._planted_at = played
        elif node:
            keeper.advance(node, root, legal)
        self._searched = (position.copy(), legal)

    def _node_of(self, keeper: TreeKeeper, position: Position, legal: np.ndarray) -> int | None:
        """Where the position stands in the tree, if it does and that part may be used again."""
        if self._searched is None or not self._reuses or not keeper.finite:
            return None
        before, was_legal = self._searched
        old, new = before.sheet.actions, position.sheet.actions
        same_start = before.komi == position.komi and _same(
            before.sheet.start, position.sheet.start
        )
        if not same_start or new[: len(old)] != old:
            return None
        if len(new) == len(old):
            return 0 if np.array_equal(legal, was_legal) else None
        if len(new) - self._planted_at > _KEPT_FOR_MOVES:
            return None
        nodes, node = Nodes(keeper.words, np.zeros(len(legal))), 0
        for action in new[len(old) :]:
            below = {edge.action: edge.node for edge in nodes.children(node)}
            if (child := below.get(action)) is None:
                return None
            node = child
        return node

    def _decided(
        self, position: Position, legal: np.ndarray, simulations: int, started: float
    ) -> Thought:
        """By the agent's own way of choosing, which shows no tree."""
        spent = self.simulations if simulations else 0
        step = position.step._replace(legal=jax.device_put(legal[None]))
        decision = self.agent.decide(step, spent)
        action, shares = int(decision.action[0]), np.asarray(decision.policy[0])
        nodes = Nodes.unsearched(shares)
        moves = sorted(_ranked(nodes, shares, legal), key=lambda edge: edge.action != action)
        variation, seconds = position.names_along([action]), time.monotonic() - started
        return Thought(float(decision.value[0]), spent, seconds, moves, variation, nodes)


def _ranked(nodes: Nodes, prior: np.ndarray, legal: np.ndarray) -> list[Edge]:
    """The root's moves: one that wins at once, then by visits, then by prior."""
    tried = nodes.children()
    tried.sort(key=nodes.wins_at_once, reverse=True)
    untried = legal.copy()
    untried[[edge.action for edge in tried]] = False
    rest = sorted(np.flatnonzero(untried).tolist(), key=lambda action: -prior[action])
    return tried + [Edge(action, float(prior[action]), 0, None, None) for action in rest]


def _same(one: object, other: object) -> bool:
    ours, theirs = jax.tree.leaves(one), jax.tree.leaves(other)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs, strict=True))
