"""The one search loop, and the parts that can be swapped in it."""

import dataclasses
import functools
import itertools
import operator
from typing import Any, get_args

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from muzero_jax.search import reuse
from muzero_jax.search.backup import Backup, mean_backup
from muzero_jax.search.choices import ByVisits, Choice
from muzero_jax.search.extremes import seldom
from muzero_jax.search.forms import Form, default_form
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.noise import RootNoise, gumbel_noise, mask_logits, no_noise
from muzero_jax.search.planting import best_actions, check_root, list_candidates, plant
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.simulation import Simulations
from muzero_jax.search.tree import CompactTree, Layout, by_action
from muzero_jax.search.views import Crown, Viewer


@dataclasses.dataclass(frozen=True)
class Search:
    """A search put together from parts. Call it like one of mctx's policies."""

    root_rule: Rule
    interior_rule: Rule
    choice: Choice = ByVisits()
    noise: RootNoise = no_noise
    backup: Backup = mean_backup
    max_depth: int | Array | None = None
    leaves: int = 1  # per tree and model call, kept apart by virtual loss
    outcomes: int = 0  # chance outcomes that the model numbers after the actions
    form: Form | None = None  # by default, the one that suits the back end

    def __post_init__(self) -> None:
        check_positive("leaves", self.leaves)
        check_max_depth(self.max_depth)
        if self.form not in (None, *get_args(Form)):
            raise ValueError(f"form must be one of {get_args(Form)}, not {self.form!r}")
        if self.leaves > 1 and self._halving:
            raise ValueError("sequential halving batches its leaves with waves=True, not leaves")

    def replace(self, **changes: Any) -> Search:
        return dataclasses.replace(self, **changes)

    def __call__(
        self,
        params: Any,
        rng_key: Array,
        root: mctx.RootFnOutput,
        recurrent_fn: mctx.RecurrentFn,
        num_simulations: int,
        invalid_actions: Array | None = None,
        loop_fn: mctx.LoopFn = lax.fori_loop,
    ) -> mctx.PolicyOutput:
        num_simulations = check_positive("num_simulations", num_simulations)
        invalid = check_root(root, invalid_actions)
        # The keys that mctx uses for the same purposes, so that both draw the same numbers.
        if self._halving:
            choice_key, (search_key, noise_key) = rng_key, jax.random.split(rng_key)
        else:
            choice_key, noise_key, search_key = jax.random.split(rng_key, 3)
        layout = self._layout(
            invalid.shape[-1], num_simulations, single_use=True, all_legal=invalid_actions is None
        )
        tree = self._plant(noise_key, root, invalid, layout)
        tree = self._grow(params, search_key, tree, recurrent_fn, num_simulations, loop_fn)
        return self.decide(choice_key, tree)

    def start(
        self,
        rng_key: Array,
        root: mctx.RootFnOutput,
        capacity: int,
        invalid_actions: Array | None = None,
    ) -> CompactTree:
        """A tree with room for `capacity` simulations, to `grow` and to `advance`."""
        invalid = check_root(root, invalid_actions)
        layout = self._layout(invalid.shape[-1], check_positive("capacity", capacity))
        return _counting_from_now(self._plant(rng_key, root, invalid, layout))

    def grow(
        self,
        params: Any,
        rng_key: Array,
        tree: CompactTree,
        recurrent_fn: mctx.RecurrentFn,
        num_simulations: int | Array,
    ) -> CompactTree:
        """Runs more simulations, as many as `tree.room` allows. Their number may be traced."""
        if not isinstance(num_simulations, Array):
            num_simulations = check_positive("num_simulations", num_simulations)
        self._check_reusable(tree)
        tree = _counting_from_now(tree)
        return self._grow(params, rng_key, tree, recurrent_fn, num_simulations, lax.fori_loop)

    def advance(
        self,
        rng_key: Array,
        tree: CompactTree,
        moves: Array,
        root: mctx.RootFnOutput,
        invalid_actions: Array | None = None,
    ) -> CompactTree:
        """The tree for `root`, which `moves` led to, keeping what is known below it."""
        invalid = check_root(root, invalid_actions)
        layout = self._check_reusable(tree)
        if jnp.ndim(moves) not in (1, 2) or len(moves) != len(tree.size):
            raise ValueError(
                f"moves must have shape [batch] or [batch, moves], not {jnp.shape(moves)}"
            )
        moves = jnp.asarray(moves).reshape(len(moves), -1)
        kept, children = jax.vmap(reuse.subtree)(tree, moves, ~invalid)
        fresh = self._plant(rng_key, root, invalid, layout, children)
        return _counting_from_now(jax.vmap(reuse.graft)(fresh, kept))

    def decide(self, rng_key: Array, tree: CompactTree) -> mctx.PolicyOutput:
        """The move and the policy target. They are -1 and NaN where `tree.finite` is False."""
        spread = jax.vmap(by_action)
        listed = tree.candidates
        every = list_candidates(
            rng_key,
            tree.root_logits,
            tree.root_invalid_actions,
            tree.root_noise,
            None,
            None,
        )._replace(standing=spread(tree, listed.standing))
        if listed.earlier_visits is not None:
            every = every._replace(earlier_visits=spread(tree, listed.earlier_visits))

        def choose(row: Array, own: Crown, done: Array, finite: Array) -> tuple[Array, ...]:
            viewer = Viewer(tree, row, lambda _: jax.random.fold_in(rng_key, row))
            root = viewer.root(own, done, done)
            finite &= jnp.isfinite(root.value + root.prior[0])
            action, weights = self.choice(root)
            return *flagged(action, weights, finite), finite

        with seldom.set(True):
            action, weights, finite = jax.vmap(choose)(
                tree.rows, Crown(tree.nodes[:, 0], every), tree.size - 1, tree.finite
            )
        return mctx.PolicyOutput(
            action=action, action_weights=weights, search_tree=tree.replace(finite=finite)
        )

    @property
    def _halving(self) -> SequentialHalving | None:
        return self.root_rule if isinstance(self.root_rule, SequentialHalving) else None

    def _layout(
        self, num_actions: int, capacity: int, single_use: bool = False, all_legal: bool = False
    ) -> Layout:
        root_actions = child_visits = capacity
        halving = self._halving
        if halving and single_use:
            root_actions = halving.max_considered
            # A root with fewer legal actions visits each more often.
            schedules = halving.schedule(num_actions, capacity)
            child_visits = int(schedules[-1 if all_legal else 0 :].max()) + 1
        elif halving:
            root_actions = capacity + halving.max_considered
        if not is_compact(halving.qtransform if halving else self.root_rule):
            root_actions = num_actions
        # With the entry for the others, so many would cost more to pick than they save.
        if 3 * (root_actions + 1) >= 2 * num_actions:
            root_actions = num_actions
        slots = num_actions + self.outcomes
        if is_compact(self.interior_rule):
            # A child's first visit adds no grandchild; two more slots show the untried actions.
            slots = min(slots, child_visits + 1)
        if isinstance(self.max_depth, Array) and not single_use:
            raise TypeError("a tree that is reused needs a max_depth that is a Python int")
        max_depth = None if isinstance(self.max_depth, Array) else self.max_depth
        return Layout(
            capacity, root_actions, slots, self.outcomes, is_compact(self.interior_rule), max_depth
        )

    def _check_reusable(self, tree: CompactTree) -> Layout:
        layout = self._layout(tree.num_actions, tree.num_simulations)
        if tree.candidates.earlier_visits is None or tree.layout != layout:
            raise ValueError("this tree cannot be reused: make one with this search's `start`")
        return layout

    def _plant(
        self,
        key: Array,
        root: mctx.RootFnOutput,
        invalid: Array,
        layout: Layout,
        children: Array | None = None,
    ) -> CompactTree:
        root = lax.stop_gradient(jax.tree.map(jnp.asarray, root))
        logits, noise = self.noise(key, root.prior_logits, ~invalid)
        root = root.replace(prior_logits=mask_logits(logits, ~invalid))
        best = None
        if layout.candidates < invalid.shape[-1]:
            # Halving ranks actions by prior and noise, and a compact rule by prior alone.
            merit, can_tie = root.prior_logits, True
            if self._halving and noise is not None:
                merit += noise
                can_tie = not (isinstance(self.noise, gumbel_noise) and self.noise.is_continuous)
            best = best_actions(key, merit, invalid, children, layout.candidates, can_tie)
        return plant(key, root, invalid, noise, layout, children, best)

    def _grow(
        self,
        params: Any,
        key: Array,
        tree: CompactTree,
        recurrent_fn: mctx.RecurrentFn,
        budget: int | Array,
        loop_fn: mctx.LoopFn,
    ) -> CompactTree:
        form = self.form or default_form(tree.slots.size)
        final_size = jnp.minimum(tree.size + budget, tree.num_simulations + 1).astype(jnp.int32)
        simulations = Simulations(
            self.root_rule,
            self.interior_rule,
            self.backup,
            self.max_depth,
            budget,
            final_size,
            key,
            form,
            None if form == "serial" else self._levels(tree, budget),
        )

        def call_model(
            state: tuple[CompactTree, Array, Array], width: int
        ) -> tuple[CompactTree, Array, Array]:
            tree, chain, done = state
            chain, _, model_key = jax.random.split(chain, 3)
            model = functools.partial(recurrent_fn, params, model_key)
            return simulations.run(tree, done, width, model), chain, done + width

        state = (tree, key, jnp.int32(0))
        if self.leaves > 1:
            # Lanes that collide are skipped, so the number of calls is not known beforehand.
            step = functools.partial(call_model, width=self.leaves)
            return lax.while_loop(lambda state: jnp.any(state[0].size < final_size), step, state)[0]
        for width, calls in self._calls(tree.num_actions, budget):
            state = loop_fn(0, calls, lambda _, state, width=width: call_model(state, width), state)
        return state[0]

    def _levels(self, tree: CompactTree, budget: int | Array) -> int | None:
        """The deepest that a search in waves can go, if that is known beforehand."""
        if not (self._halving and self._halving.waves):
            return None
        bounds = [] if tree.layout.max_depth is None else [int(tree.layout.max_depth)]
        if tree.candidates.earlier_visits is None:  # a fresh tree gains at most a level a wave
            bounds.append(len(self._halving.rounds(tree.num_actions, budget)))
        return min(bounds, default=None)

    def _calls(self, num_actions: int, budget: int | Array) -> list[tuple[int, int | Array]]:
        """Runs of model calls, as (leaves per call, calls)."""
        if self._halving and self._halving.waves:
            rounds = self._halving.rounds(num_actions, budget)
            return [(width, len(list(run))) for width, run in itertools.groupby(rounds)]
        return [(1, budget)]


def _counting_from_now(tree: CompactTree) -> CompactTree:
    return tree.with_parts({"earlier_visits": tree.candidates.records.visits})


def flagged(action: Array, weights: Array, finite: Array) -> tuple[Array, Array]:
    """One root's move and target, or -1 and NaN if its search met a non-finite number."""
    action, weights = action.astype(jnp.int32), weights.astype(jnp.float32)
    return jnp.where(finite, action, -1), jnp.where(finite, weights, jnp.nan)


def check_max_depth(max_depth: int | Array | None) -> None:
    if max_depth is not None and not isinstance(max_depth, Array):
        check_positive("max_depth", max_depth)


def check_positive(name: str, count: Any) -> int:
    try:
        number = operator.index(count)
    except TypeError:
        raise TypeError(f"{name} must be a Python int (static under jit), not {count!r}") from None
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return number
