"""A plan made wholly in the model, and what the same moves then do in the real environment."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array, lax

from muzero_jax.acting.actor import ActorState
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.actions import Actions
from muzero_jax.core.batches import select
from muzero_jax.core.history import newest
from muzero_jax.core.types import Model, PyTree, TimeStep
from muzero_jax.models.sampled import Sampled
from muzero_jax.reports.episodes import Play
from muzero_jax.reports.unrolls import hidden_state
from muzero_jax.training.hardware.compile_cache import UNOPTIMISED


class Plans(NamedTuple):
    """`[plans, depth + 1]`, from an observed position on."""

    states: np.ndarray
    value: np.ndarray  # imagined, for the player to move
    action: np.ndarray  # the move that the plan makes there
    obs: PyTree  # real
    last: np.ndarray  # the real episode is over
    allowed: np.ndarray  # the move can really be made
    ply: np.ndarray

    def real_length(self, plan: int) -> int:
        """How many of its positions exist."""
        stops = np.flatnonzero(self.last[plan] | ~self.allowed[plan])
        return int(stops[0]) + 1 if len(stops) else self.last.shape[1]


@dataclasses.dataclass(frozen=True)
class _Resumed:
    """A model whose root is a state that it has imagined, handed over as `TimeStep.game`."""

    model: Model

    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput:
        return step.game

    def step(self, params: PyTree, key: Array, action: Array, embedding: PyTree) -> PyTree:
        return self.model.step(params, key, action, embedding)


class _Dreamer(ZeroAgent):
    """The agent's own search, from such a state."""

    @property
    def model(self) -> Model:
        model = super().model
        if isinstance(model, Sampled):
            return dataclasses.replace(model, model=_Resumed(model.model))
        return _Resumed(model)


def make_plans(player: ZeroAgent, params: PyTree, play: Play, depth: int, count: int) -> Plans:
    """From where the last lanes stand. It uses up their environments, which need not fork."""
    model, actions, key = player.plain_model, Actions.of(player.spec), jax.random.key(0)
    assert model is not None
    dreamer = _Dreamer(**{x.name: getattr(player, x.name) for x in dataclasses.fields(player)})
    running = np.flatnonzero(~np.asarray(play.state.step.last))
    lanes = running[-count:] if len(running) else np.arange(1)

    def plan_and_follow(params: PyTree, state: ActorState) -> tuple[PyTree, ...]:
        def move(carry: PyTree, k: Array) -> tuple[PyTree, tuple[PyTree, ...]]:
            root, env, step = carry
            real = jax.tree.map(lambda x: x[lanes], step)
            # As in the search's own tree, only the first move is told what is legal.
            imagined = real._replace(obs=None, legal=real.legal | (k > 0), game=root)
            action = dreamer.act(params, jax.random.fold_in(key, k), imagined, None).action
            out, embedding = model.step(params, key, action, root.embedding)
            allowed = jnp.all(real.legal | (actions.marks(action) == 0), axis=-1)
            anything = actions.best(step.legal.astype(jnp.float32))
            sent = anything.at[lanes].set(select(allowed, action, anything[lanes]))
            after = mctx.RootFnOutput(
                prior_logits=out.prior_logits, value=out.value, embedding=embedding
            )
            hidden = hidden_state(root.embedding).astype(jnp.float32)
            row = hidden, root.value, action, newest(real.obs), real.last, allowed
            return (after, *play.env.step(env, jax.random.fold_in(key, k), sent)), row

        root = model.root(params, key, jax.tree.map(lambda x: x[lanes], state.step))
        return lax.scan(move, (root, state.env, state.step), jnp.arange(depth + 1))[1]

    rows = jax.jit(plan_and_follow, compiler_options=UNOPTIMISED)(params, play.state)
    ply = np.asarray(play.state.moves)[lanes, None] + np.arange(depth + 1)
    return Plans._make([*jax.tree.map(lambda x: np.asarray(x).swapaxes(0, 1), rows), ply])
