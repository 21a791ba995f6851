"""AlphaZero as it is usually written on pgx and mctx, to time our training step against.

It has the same network, number of simulations, moves, updates and batch size as a configuration,
in one compiled function. It learns from the latest moves alone, with Adam, and keeps no replay.
"""

import jax
import jax.numpy as jnp
import mctx
import optax
import pgx
from pgx.experimental import auto_reset


def plain_loop(config, agent):
    """Functions that make the state, and that take one iteration from it."""
    env, optimiser, network = pgx.make(config.env.name), optax.adam(1e-3), agent.network

    def forward(params, obs):
        hidden = network.apply(params, obs, method="represent")
        return network.apply(params, hidden, method="predict")

    def evaluate(params, games):
        logits, value = forward(params, games.observation)
        logits = jnp.where(games.legal_action_mask, logits, jnp.finfo(jnp.float32).min)
        return logits, jnp.where(games.terminated, 0, agent.support.decode(value))

    def outcome(before, after):
        reward = after.rewards[jnp.arange(len(after.rewards)), before.current_player]
        return reward, jnp.where(after.terminated, 0.0, -1.0)

    def recurrent_fn(params, key, action, games):
        after = jax.vmap(env.step)(games, action)
        (logits, value), (reward, discount) = evaluate(params, after), outcome(games, after)
        output = mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=logits, value=value
        )
        return output, after

    def loss(params, obs, policy, value):
        logits, value_logits = forward(params, obs)
        value_loss = optax.softmax_cross_entropy(value_logits, agent.support.encode(value))
        return jnp.mean(optax.softmax_cross_entropy(logits, policy) + value_loss)

    def init(key):
        params = agent.init(key)
        games = jax.vmap(env.init)(jax.random.split(key, config.self_play.envs))
        return params, optimiser.init(params), games, key

    def iterate(state):
        params, optimiser_state, games, key = state

        def move(games, key):
            logits, value = evaluate(params, games)
            found = mctx.gumbel_muzero_policy(
                params,
                key,
                mctx.RootFnOutput(prior_logits=logits, value=value, embedding=games),
                recurrent_fn,
                config.agent.simulations,
                ~games.legal_action_mask,
            )
            keys = jax.random.split(key, len(value))
            after = jax.vmap(auto_reset(env.step, env.init))(games, found.action, keys)
            return after, (games.observation, found.action_weights, *outcome(games, after))

        def earlier(later, step):
            value = step[0] + step[1] * later
            return value, value

        key, play_key, draw_key = jax.random.split(key, 3)
        keys = jax.random.split(play_key, config.self_play.steps)
        games, (obs, policy, *steps) = jax.lax.scan(move, games, keys)
        _, value = jax.lax.scan(earlier, evaluate(params, games)[1], steps, reverse=True)
        rows = [jax.lax.collapse(x, 0, 2) for x in (obs, policy, value)]

        def update(carry, index):
            gradients = jax.grad(loss)(carry[0], *(x[index] for x in rows))
            changes, optimiser_state = optimiser.update(gradients, carry[1])
            return (optax.apply_updates(carry[0], changes), optimiser_state), None

        shape = (config.learning.updates, config.learning.batch_size)
        indices = jax.random.randint(draw_key, shape, 0, value.size)
        learned, _ = jax.lax.scan(update, (params, optimiser_state), indices)
        return *learned, games, key

    return init, iterate
