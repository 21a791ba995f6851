"""The agent behind MuZero and AlphaZero: search with a model, then learn from the search."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.agents.augmentation import augment
from muzero_jax.agents.config import Zero
from muzero_jax.agents.losses import zero_losses
from muzero_jax.agents.planners import Policy, make_search, on_mctx
from muzero_jax.agents.reanalysis import decide_again, horizons
from muzero_jax.agents.targets import Targets, unroll_targets
from muzero_jax.core.actions import Actions
from muzero_jax.core.history import remembering
from muzero_jax.core.returns import n_step_returns
from muzero_jax.core.support import Support
from muzero_jax.core.types import (
    Batch,
    Decision,
    Exploration,
    Model,
    PyTree,
    Spec,
    Step,
    TimeStep,
)
from muzero_jax.envs.task import Task
from muzero_jax.models.afterstates import Afterstates
from muzero_jax.models.dice import Dice
from muzero_jax.models.learned import Learned
from muzero_jax.models.prefixed import Prefixed
from muzero_jax.models.sampled import Sampled, chosen
from muzero_jax.models.simulator import Simulator, by_network
from muzero_jax.networks.assembly import Assembly, MakeNetwork, built_in
from muzero_jax.networks.chance import ChanceNetwork
from muzero_jax.networks.efficient import Projector, ValuePrefix
from muzero_jax.search import Search, with_chance
from muzero_jax.search.choices import sample
from muzero_jax.search.noise import mask_logits

_LONGEST_RETURN = 1024
_COMMITMENT_WEIGHT = 0.05  # keeps the encoder to the chance code that it chose
_BOARD_WEIGHT = 20.0  # of a mean over cells, few of which change


@dataclasses.dataclass(frozen=True, eq=False)
class ZeroAgent:
    config: Zero
    task: Task
    simulations: int  # 0 plays by the network alone
    custom_search: Search | None = None
    custom_network: MakeNetwork | None = None

    @property
    def spec(self) -> Spec:
        return self.task.spec

    @property
    def support(self) -> Support:
        return Support(self.config.support, self.config.squash_values)

    @property
    def seen(self) -> Spec:
        """The spec of what the network is shown."""
        return remembering(self.spec, self.config.history)

    @functools.cached_property
    def network(self) -> Assembly:
        config, extras, bins = self.config, self.config.efficiency, self.support.size
        codes = config.stochastic.outcomes
        return Assembly(
            built_in(config.network, self.seen, bins, config.model == "learned")
            if self.custom_network is None
            else self.custom_network(self.seen, bins),
            Projector(extras.projection_width) if extras.consistency_weight else None,
            ValuePrefix(extras.prefix_width, bins) if extras.prefix_width else None,
            config.network.precision,
            ChanceNetwork(config.network, codes, bins) if codes else None,
        )

    @property
    def plain_model(self) -> Model | None:
        """The model, if its steps are the environment's: it has no chance nodes."""
        return None if self._outcomes else self._model

    @property
    def model(self) -> Model:
        """What the search plans with."""
        count = self.config.sampling.actions
        return Sampled(self._model, Actions.of(self.spec), count) if count else self._model

    @property
    def _model(self) -> Model:
        config, task = self.config, self.task
        learned = Learned(self.network, self.support, config.gamma)
        if config.model == "rules":
            assert task.game is not None
            evaluate = by_network(learned, task.symmetries if config.leaf_symmetry else None)
            if task.chance is not None:
                return Dice(task.chance, evaluate, config.gamma)
            return Simulator(task.game, evaluate, config.gamma)
        if self._outcomes:
            return Afterstates(learned, self.spec.num_actions, self._outcomes)
        if self.network.prefix is not None:
            return Prefixed(learned, self.network.prefix, config.unroll)
        return learned

    @property
    def _outcomes(self) -> int:
        if self.config.model == "learned":
            return self.config.stochastic.outcomes
        return 0 if self.task.chance is None else self.task.chance.num_outcomes

    @property
    def window(self) -> dict[str, int]:
        unrolled = 1 + (self.config.unroll if self.config.model == "learned" else 0)
        lengths = dict.fromkeys(Step._fields, unrolled + self._td_steps)
        lengths |= {"action": unrolled, "policy": unrolled}
        if self.config.reanalyse.share:
            return lengths
        network = self.network
        looks_ahead = network.projector or network.chance or network.imagines_boards
        return lengths | {"obs": unrolled if looks_ahead else 1, "legal": 1}

    @property
    def _td_steps(self) -> int:
        return min(self.config.td_steps or _LONGEST_RETURN, self.spec.max_steps)

    def init(self, key: Array) -> PyTree:
        return self.network.weights(
            key, self.seen, self.support.size, self.config.model == "learned"
        )

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        root_key, search_key, sample_key = jax.random.split(key, 3)
        if not self.simulations:
            root, actions = self._model.root(params, root_key, step), Actions.of(self.spec)
            prior = jnp.exp(actions.log_softmax(mask_logits(root.prior_logits, step.legal)))
            return Decision(actions.best(prior), prior, root.value)

        model, softening = self.model, 1.0 if explore is None else self.config.prior_temperature
        if isinstance(model, Sampled):
            root = model.root(params, root_key, step, softening)
            invalid = root.prior_logits == -jnp.inf
        else:
            root, invalid = model.root(params, root_key, step), ~step.legal
            root = root.replace(prior_logits=root.prior_logits / softening)
        policy = self.search_policy(noisy=explore is not None)
        found = policy(params, search_key, root, model.step, self.simulations, invalid)
        action, weights = found.action, found.action_weights
        if explore is not None:
            sampled = sample(sample_key, weights, explore.temperature[:, None])
            action = jnp.where(explore.temperature > 0, sampled, action)
        # The root's own mean also averages the bad moves that a search tries on purpose.
        summary = found.search_tree.summary()
        shares = jnp.where(summary.visit_counts > 0, weights + 1e-20, 0)
        value = jnp.sum(shares * summary.qvalues, axis=-1) / jnp.sum(shares, axis=-1)
        # A search that fails gives -1, and a NaN policy through which the failure is reported.
        action = jnp.maximum(action, 0)
        if isinstance(model, Sampled):
            action, weights = chosen(root.embedding, action), model.policy(root.embedding, weights)
        return Decision(action, weights, value)

    def search_policy(self, noisy: bool) -> Policy:
        """The search, called as one of mctx's policies is, on `model`."""
        if self.config.engine == "mctx":
            return on_mctx(self.config.search, noisy)
        search = make_search(self.custom_search or self.config.search, noisy)
        outcomes = self._outcomes
        return with_chance(search, self.spec.num_actions, outcomes) if outcomes else search

    def targets(
        self, params: PyTree, target_params: PyTree, key: Array, batch: Batch, updates: Array
    ) -> Targets:
        """A batch starts with its samples to reanalyse, and ends with its fresh ones."""
        config, rows, horizon = self.config, batch.rows, None
        search_key, action_key, image_key = jax.random.split(key, 3)
        if count := config.reanalyse.count(len(batch.age)):
            rows = self._reanalysed(target_params, search_key, rows, count)
            horizon = horizons(config.reanalyse, self._td_steps, batch.age, updates)
            horizon = horizon.at[count:].set(self._td_steps)
        if config.clip_rewards:
            rows = rows._replace(reward=jnp.sign(rows.reward))
        returns = n_step_returns(
            rows.reward,
            rows.discount,
            rows.value,
            rows.last,
            steps=self._td_steps,
            gamma=config.gamma,
            td_lambda=config.td_lambda,
            horizon=horizon,
        )
        targets = unroll_targets(action_key, rows, returns, Actions.of(self.spec))
        return self._augmented(image_key, targets)

    def loss(self, params: PyTree, targets: Targets) -> tuple[dict[str, Array], Array]:
        parts, error = zero_losses(
            self.network, self.support, Actions.of(self.spec), params, targets
        )
        weights = {
            "value_loss": self.config.value_weight,
            "consistency_loss": self.config.efficiency.consistency_weight,
            "board_loss": _BOARD_WEIGHT,
            "afterstate_loss": self.config.value_weight,
            "commitment_loss": _COMMITMENT_WEIGHT,
            "clipped_values": 0.0,
        }
        total = jnp.sum(jnp.stack([weights.get(name, 1) * x for name, x in parts.items()]), axis=0)
        return {"loss": total, **parts}, error

    def _reanalysed(self, params: PyTree, key: Array, rows: Step, count: int) -> Step:
        old, unrolled = jax.tree.map(lambda x: x[:count], rows), self.window["policy"]
        by_search = self.config.reanalyse.bootstrap == "search"
        searched = decide_again(self, params, key, old, slice(None if by_search else unrolled))
        value = searched.value
        if not by_search:
            alone = dataclasses.replace(self, simulations=0)
            later = decide_again(alone, params, key, old, slice(unrolled, None))
            value = jnp.concatenate([value, later.value], axis=1)
        return rows._replace(
            policy=rows.policy.at[:count].set(searched.policy[:, :unrolled]),
            value=rows.value.at[:count].set(jnp.where(old.settled, old.value, value)),
        )

    def _augmented(self, key: Array, targets: Targets) -> Targets:
        extras = self.config.efficiency
        if not (extras.shift or extras.intensity):
            return targets
        keys = jax.random.split(key)
        flat = jax.tree.map(lambda x: lax.collapse(x, 0, 2), targets.next_obs)
        obs, flat = (
            augment(key, part, extras.shift, extras.intensity)
            for key, part in zip(keys, (targets.obs, flat), strict=True)
        )
        next_obs = jax.tree.map(lambda x, like: x.reshape(like.shape), flat, targets.next_obs)
        return targets._replace(obs=obs, next_obs=next_obs)
