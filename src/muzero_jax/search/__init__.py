"""Batched, compiled tree search: mctx's interface, and the parts to build other searches from."""

from mctx import (
    ChanceRecurrentFnOutput,
    DecisionRecurrentFnOutput,
    GumbelMuZeroExtraData,
    InteriorActionSelectionFn,
    LoopFn,
    PolicyOutput,
    RecurrentFn,
    RecurrentFnOutput,
    RecurrentState,
    RootActionSelectionFn,
    RootFnOutput,
    Tree,
    gumbel_muzero_interior_action_selection,
    gumbel_muzero_root_action_selection,
    muzero_action_selection,
    qtransform_by_min_max,
    qtransform_by_parent_and_siblings,
    qtransform_completed_by_mix_value,
    search,
)

from muzero_jax.search.backup import mean_backup
from muzero_jax.search.chance_nodes import stochastic, with_chance
from muzero_jax.search.choices import ByVisits, halving_winner
from muzero_jax.search.driver import Search
from muzero_jax.search.evaluation import RulesOutput
from muzero_jax.search.extremes import highest, in_one_pass, lowest, total
from muzero_jax.search.halving import SequentialHalving, halving_score
from muzero_jax.search.node import Node, Root
from muzero_jax.search.noise import dirichlet_noise, gumbel_noise, no_noise
from muzero_jax.search.policies import gumbel_muzero_policy, muzero_policy, stochastic_muzero_policy
from muzero_jax.search.qtransforms import (
    q_by_min_max,
    q_by_parent_and_siblings,
    q_by_tree_min_max,
    q_completed_by_mix_value,
)
from muzero_jax.search.recipes import gumbel_search, muzero_search
from muzero_jax.search.rules import chance, compact, compact_like, improved_policy, puct
from muzero_jax.search.tree import CompactTree

__all__ = [
    "ByVisits",
    "ChanceRecurrentFnOutput",
    "CompactTree",
    "DecisionRecurrentFnOutput",
    "GumbelMuZeroExtraData",
    "InteriorActionSelectionFn",
    "LoopFn",
    "Node",
    "PolicyOutput",
    "RecurrentFn",
    "RecurrentFnOutput",
    "RecurrentState",
    "Root",
    "RootActionSelectionFn",
    "RootFnOutput",
    "RulesOutput",
    "Search",
    "SequentialHalving",
    "Tree",
    "chance",
    "compact",
    "compact_like",
    "dirichlet_noise",
    "gumbel_muzero_interior_action_selection",
    "gumbel_muzero_policy",
    "gumbel_muzero_root_action_selection",
    "gumbel_noise",
    "gumbel_search",
    "halving_score",
    "halving_winner",
    "highest",
    "improved_policy",
    "in_one_pass",
    "lowest",
    "mean_backup",
    "muzero_action_selection",
    "muzero_policy",
    "muzero_search",
    "no_noise",
    "puct",
    "q_by_min_max",
    "q_by_parent_and_siblings",
    "q_by_tree_min_max",
    "q_completed_by_mix_value",
    "qtransform_by_min_max",
    "qtransform_by_parent_and_siblings",
    "qtransform_completed_by_mix_value",
    "search",
    "stochastic",
    "stochastic_muzero_policy",
    "total",
    "with_chance",
]
