"""Stage 3: the supervised policy improves by REINFORCE against a pool of its earlier selves."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.acting.matches.arena import play_match
from muzero_jax.agents.reinforce import Reinforce
from muzero_jax.core.types import Batch, PyTree, Step
from muzero_jax.training.learner import Learner, LearnerState

from .folder import Stage
from .parts import Parts
from .seats import policy_seat, tally
from .self_play import FIRST, SECOND, Lineup, game_length, play_games

State = tuple[LearnerState, PyTree]  # and the pool's weights, stacked


def run(parts: Parts, stage: Stage) -> None:
    config, key, length = parts.settings.reinforce, parts.key(stage.name), game_length(parts)
    supervised, rollout = (parts.weights(stage.root, name) for name in ("supervised", "rollout"))
    agent = Reinforce(parts.policy.network, parts.game.spec)
    learner = Learner(dataclasses.replace(config.learning, updates=1), agent, config.iterations)

    def start() -> State:
        slots = config.iterations // config.snapshot_every + 1
        pool = jax.tree.map(lambda x: x[None].repeat(slots, axis=0), supervised)
        return learner.starting_from(supervised), pool

    @jax.jit
    def line_up(state: State) -> tuple[Lineup, Array]:
        """The learner has Black in one iteration and White in the next."""
        learning, pool = state
        keys = jax.random.split(jax.random.fold_in(key, learning.updates))
        slot = jax.random.randint(keys[0], (), 0, learning.updates // config.snapshot_every + 1)
        turns = jnp.where((jnp.arange(length) + learning.updates) % 2 == 0, FIRST, SECOND)
        return Lineup(learning.params, jax.tree.map(lambda x: x[slot], pool), turns), keys[1]

    @jax.jit
    def learn(state: State, rows: Step) -> tuple[State, dict[str, Array]]:
        learning, pool = state
        own = jnp.arange(0, length, 2) + learning.updates % 2
        rows = jax.tree.map(lambda x: x[:, own].reshape(-1, 1, *x.shape[2:]), rows)
        batch = Batch(rows, jnp.zeros(len(rows.last), jnp.int32), jnp.ones(len(rows.last)))
        learning, metrics, _ = learner.learn(learning, key, batch)
        slot, since = jnp.divmod(learning.updates, config.snapshot_every)
        pool = jax.tree.map(
            lambda old, new: old.at[slot].set(jnp.where(since, old[slot], new)),
            pool,
            learning.params,
        )
        return (learning, pool), metrics

    def advance(state: State, iteration: int) -> tuple[State, dict[str, Array]]:
        lineup, games_key = line_up(state)
        return learn(state, play_games(parts, config.games, lineup, rollout, games_key))

    reinforced = stage.iterate("training", start, advance, config.iterations)[0].average
    stage.save("weights", reinforced)
    # Sampling makes games differ by itself, as in the paper. Likeliest moves need random openings.
    for name, temperature, opening in (("sampled", 1.0, 0), ("likeliest", 0.0, None)):
        seats = [policy_seat(parts, name, x, temperature) for x in (reinforced, supervised)]
        match = play_match(parts.task, *seats, config.test_games, parts.settings.seed, opening)
        stage.note(**{f"against_supervised_{name}": tally(match)})
