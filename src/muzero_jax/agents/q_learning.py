"""Q-learning: DQN with a network, and the tabular method with a table."""

import dataclasses
import functools
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from muzero_jax.agents.config import QLearning
from muzero_jax.core.actions import random_legal
from muzero_jax.core.history import remembering
from muzero_jax.core.returns import n_step_returns
from muzero_jax.core.types import Batch, Decision, Exploration, PyTree, Spec, Step, TimeStep
from muzero_jax.networks.assembly import Assembly, MakeNetwork, built_in
from muzero_jax.networks.q import PlainQ, Table


class QTargets(NamedTuple):
    obs: PyTree
    action: Array
    value: Array
    known: Array  # False at an episode's last row, where nothing was decided


@dataclasses.dataclass(frozen=True, eq=False)
class QAgent:
    config: QLearning
    spec: Spec  # of single frames
    custom_network: MakeNetwork | None = None

    simulations: ClassVar[int] = 0
    plain_model: ClassVar[None] = None

    @property
    def seen(self) -> Spec:
        return remembering(self.spec, self.config.history)

    @functools.cached_property
    def network(self) -> Assembly:
        sizes, kind = self.config.network, self.config.kind
        main: nn.Module
        if self.custom_network is not None:
            main = self.custom_network(self.seen, 1)
        elif kind == "residual":
            main = built_in(sizes, self.seen, 1, dynamics=False)
        else:
            main = PlainQ(sizes, self.seen) if kind == "plain" else Table(self.seen)
        return Assembly(main, precision=sizes.precision)

    @property
    def window(self) -> dict[str, int]:
        steps = min(self.config.td_steps, self.spec.max_steps)
        return dict.fromkeys(Step._fields, steps + 1) | {"action": 1, "policy": 1}

    def init(self, key: Array) -> PyTree:
        return self.network.weights(key, self.seen, 1, has_dynamics=False)

    def q_values(self, params: PyTree, obs: PyTree) -> Array:
        state = self.network.apply(params, obs, method="represent")
        return self.network.apply(params, state, method="predict")[0]

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        """Greedy, at random among equals. The actor adds the random moves."""
        q = jnp.where(step.legal, self.q_values(params, step.obs), -jnp.inf)
        value = jnp.max(q, axis=-1)
        action = random_legal(key, q == value[:, None])
        return Decision(action, jax.nn.one_hot(action, q.shape[-1], dtype=jnp.float32), value)

    def targets(
        self, params: PyTree, target_params: PyTree, key: Array, batch: Batch, updates: Array
    ) -> QTargets:
        rows, steps = batch.rows, self.window["last"] - 1
        # A return bootstraps at one row, so no other needs the network.
        stop = jnp.argmax(rows.last.at[:, -1].set(True), axis=1)
        obs, legal = jax.tree.map(lambda x: x[jnp.arange(len(x)), stop], (rows.obs, rows.legal))
        q = self.q_values(target_params, obs)
        ranking = self.q_values(params, obs) if self.config.double else q
        best = jnp.argmax(jnp.where(legal, ranking, -jnp.inf), axis=-1, keepdims=True)
        value = jnp.where(rows.settled, rows.value, jnp.take_along_axis(q, best, axis=-1))
        reward = jnp.sign(rows.reward) if self.config.clip_rewards else rows.reward
        returns = n_step_returns(
            reward, rows.discount, value, rows.last, steps=steps, gamma=self.config.gamma
        )
        first = jax.tree.map(lambda x: x[:, 0], (rows.obs, rows.action, returns, ~rows.last))
        return QTargets(*first)

    def loss(self, params: PyTree, targets: QTargets) -> tuple[dict[str, Array], Array]:
        q = jnp.take_along_axis(self.q_values(params, targets.obs), targets.action[:, None], -1)
        error = jnp.where(targets.known, q[:, 0] - targets.value, 0)
        clip = self.config.error_clip
        loss = optax.l2_loss(error) if clip is None else optax.huber_loss(error, delta=clip)
        return {"loss": loss}, jnp.abs(error)
