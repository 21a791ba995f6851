"""The agent behind MuZero and AlphaZero: search with a model, then learn from the search."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.agents.config import Zero
from muzero_jax.agents.losses import zero_losses
from muzero_jax.agents.planners import make_policy
from muzero_jax.agents.targets import Targets, unroll_targets
from muzero_jax.core.returns import n_step_returns
from muzero_jax.core.support import Support
from muzero_jax.core.types import Decision, Exploration, Game, Model, PyTree, Spec, Step, TimeStep
from muzero_jax.models.learned import Learned
from muzero_jax.models.simulator import Simulator
from muzero_jax.networks.zero import ZeroNetwork
from muzero_jax.search import Search
from muzero_jax.search.choices import sample
from muzero_jax.search.noise import mask_logits


@dataclasses.dataclass(frozen=True)
class ZeroAgent:
    config: Zero
    spec: Spec
    game: Game | None
    simulations: int  # 0 plays by the network alone
    custom_search: Search | None = None

    @property
    def support(self) -> Support:
        return Support(self.config.support, self.config.squash_values)

    @property
    def network(self) -> ZeroNetwork:
        learned = self.config.model == "learned"
        return ZeroNetwork(self.config.network, self.spec.num_actions, self.support.size, learned)

    @property
    def model(self) -> Model:
        learned = Learned(self.network, self.support, self.config.gamma)
        if self.config.model == "learned":
            return learned

        def evaluate(params: PyTree, key: Array, step: TimeStep) -> tuple[Array, Array]:
            root = learned.root(params, key, step)
            return root.prior_logits, root.value

        assert self.game is not None
        return Simulator(self.game, evaluate, self.config.gamma)

    @property
    def window(self) -> dict[str, int]:
        unrolled = 1 + (self.config.unroll if self.config.model == "learned" else 0)
        lengths = dict.fromkeys(Step._fields, unrolled + self._td_steps)
        return lengths | {"obs": 1, "legal": 1, "action": unrolled, "policy": unrolled}

    @property
    def _td_steps(self) -> int:
        return min(self.config.td_steps or self.spec.max_steps, self.spec.max_steps)

    def init(self, key: Array) -> PyTree:
        return self.network.init(key, jnp.zeros((1, *self.spec.observation_shape)))

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        root_key, search_key, sample_key = jax.random.split(key, 3)
        model = self.model
        root = model.root(params, root_key, step)
        if not self.simulations:
            prior = jax.nn.softmax(mask_logits(root.prior_logits, step.legal))
            return Decision(jnp.argmax(prior, axis=-1).astype(jnp.int32), prior, root.value)

        policy = make_policy(
            self.custom_search or self.config.search, self.config.engine, explore is not None
        )
        found = policy(params, search_key, root, model.step, self.simulations, ~step.legal)
        action, weights = found.action, found.action_weights
        if explore is not None:
            sampled = sample(sample_key, weights, explore.temperature[:, None])
            action = jnp.where(explore.temperature > 0, sampled, action)
        # The root's own mean also averages the bad moves that a search tries on purpose.
        summary = found.search_tree.summary()
        shares = jnp.where(summary.visit_counts > 0, weights + 1e-20, 0)
        value = jnp.sum(shares * summary.qvalues, axis=-1) / jnp.sum(shares, axis=-1)
        return Decision(action, weights, value)

    def targets(self, key: Array, rows: Step) -> Targets:
        returns = n_step_returns(
            rows.reward,
            rows.discount,
            rows.value,
            rows.last,
            steps=self._td_steps,
            gamma=self.config.gamma,
            td_lambda=self.config.td_lambda,
        )
        return unroll_targets(key, rows, returns)

    def loss(self, params: PyTree, targets: Targets) -> tuple[Array, dict[str, Array]]:
        parts = zero_losses(self.network, self.support, params, targets)
        weighted = parts | {"value_loss": self.config.value_weight * parts["value_loss"]}
        return jnp.sum(jnp.stack(list(weighted.values()))), parts
