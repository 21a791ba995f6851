"""Stage 5's player: search with the supervised priors, and leaves judged by a mix of two values."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax import search
from muzero_jax.core.types import Decision, Exploration, Player, PyTree, TimeStep
from muzero_jax.envs.fast_go.game import FastGo
from muzero_jax.envs.fast_go.patterns import pattern_playout
from muzero_jax.envs.fast_go.position import from_state
from muzero_jax.envs.fast_go.serial import game_by_game
from muzero_jax.models.simulator import Simulator

from .parts import Parts

# The network never passes by choice. The search must try it, above all where it ends the game.
_PASS_PRIOR, _SECOND_PASS_PRIOR = 0.01, 0.5


@search.compact
def _q_or_parent(node: search.Node) -> Array:
    return jnp.where(node.visits > 0, node.q, node.value)


@dataclasses.dataclass(frozen=True)
class Searcher:
    """Its weights are a dictionary of the stages `supervised`, `rollout` and `value`."""

    parts: Parts
    simulations: int
    mix: float  # the rollout's share of a leaf's value

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        model, keys = Simulator(self.parts.game, self.evaluate), jax.random.split(key)
        rule = search.puct(_q_or_parent, self.parts.settings.search.exploration, c_base=1e9)
        root = model.root(params, keys[0], step)
        engine = search.Search(root_rule=rule, interior_rule=rule)
        found = engine(params, keys[1], root, model.step, self.simulations, ~step.legal)
        return Decision(found.action, found.action_weights, found.search_tree.summary().value)

    def evaluate(self, params: PyTree, key: Array, step: TimeStep) -> tuple[Array, Array]:
        parts, keys, count = self.parts, jax.random.split(key), len(step.legal)
        index = jax.random.randint(keys[0], (count,), 0, len(parts.symmetries.cells))
        planes = jax.vmap(parts.symmetries.turn)(index, step.obs)
        logits = jax.nn.log_softmax(parts.policy.outputs(params["supervised"], planes))
        logits = jax.vmap(parts.symmetries.turn_back)(index, logits)
        passing = jnp.where(step.game.passes > 0, _SECOND_PASS_PRIOR, _PASS_PRIOR)
        logits = logits.at[:, -1].max(jnp.log(passing))
        value = jnp.zeros(count)
        if self.mix < 1:
            value += (1 - self.mix) * parts.value.outputs(params["value"], planes)
        if self.mix > 0:
            weights = params["rollout"]["params"]
            value += self.mix * pattern_playout(weights, parts.game.grid, keys[1], step.game)
        return logits, value


@dataclasses.dataclass(frozen=True)
class OnBitboards:
    """Lets a player of `FastGo` play the library's Go, with that game's komi and superko."""

    game: FastGo
    player: Player

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        positions = jax.vmap(game_by_game(lambda x: from_state(self.game.grid, x)))(step.game)
        fast = jax.vmap(self.game.start)(positions)
        return self.player.act(params, key, fast._replace(legal=step.legal), explore)
