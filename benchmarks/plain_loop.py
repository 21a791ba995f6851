"""AlphaZero as it is usually written on pgx and mctx, to measure this library against.

It follows pgx's example (Gumbel search with mctx's defaults, a residual network, Adam, outcomes as
value targets) and adds what anybody would who had minutes to spend: random starts, a replay window,
mirrored boards and a falling learning rate. It uses nothing of muzero_jax.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx
import optax
import pgx


class Network(nn.Module):
    width: int = 128
    blocks: int = 2
    convolutional: bool = False
    actions: int = 7

    @nn.compact
    def __call__(self, obs):
        x = obs.astype(jnp.float32)
        if self.convolutional:
            layer = functools.partial(nn.Conv, self.width, (3, 3))
        else:
            layer, x = functools.partial(nn.Dense, self.width), x.reshape(len(x), -1)
        x = layer(bias_init=nn.initializers.normal(0.1))(x)
        for _ in range(self.blocks):
            x += layer()(nn.relu(layer()(nn.relu(nn.LayerNorm()(x)))))
        x = nn.relu(nn.LayerNorm()(x))
        if self.convolutional:
            x = nn.relu(nn.Dense(8)(x)).reshape(len(x), -1)
        x = nn.relu(nn.Dense(64)(x))
        return nn.Dense(self.actions)(x), jnp.tanh(nn.Dense(1)(x))[:, 0]


class State(NamedTuple):
    params: Any
    optimiser: Any
    games: pgx.State
    replay: Any  # observations, policies and values, each [window, moves of an iteration, ...]
    iteration: jax.Array
    key: jax.Array


def select(wanted, these, others):
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(wanted, a, b), these, others)


def outcome(before, after):
    reward = after.rewards[jnp.arange(len(after.rewards)), before.current_player]
    return reward, jnp.where(after.terminated, 0.0, -1.0)


@dataclasses.dataclass(frozen=True)
class PlainLoop:
    """The defaults did best on Connect Four: of six choices in a minute, and of four in ten."""

    env: pgx.Env
    network: Any = Network()  # `init(key, obs)`, and `apply(params, obs)` for logits and a value
    simulations: int = 8
    games: int = 256
    steps: int = 16  # of each game, in an iteration
    random_start: int = 24  # the most random moves before a game
    window: int = 128  # iterations in the replay
    mirror: bool = True  # only where a move is a column
    batch_size: int = 512
    updates: int = 24
    learning_rate: float = 5e-3

    def evaluate(self, params, games):
        logits, value = self.network.apply(params, games.observation)
        logits = jnp.where(games.legal_action_mask, logits, jnp.finfo(jnp.float32).min)
        return logits, jnp.where(games.terminated, 0, value)

    def search(self, params, key, games, simulations, noise=1.0):
        def recurrent_fn(params, key, action, games):
            after = jax.vmap(self.env.step)(games, action)
            (logits, value), (reward, discount) = (
                self.evaluate(params, after),
                outcome(games, after),
            )
            output = mctx.RecurrentFnOutput(
                reward=reward, discount=discount, prior_logits=logits, value=value
            )
            return output, after

        logits, value = self.evaluate(params, games)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=games)
        invalid = ~games.legal_action_mask
        return mctx.gumbel_muzero_policy(
            params, key, root, recurrent_fn, simulations, invalid, gumbel_scale=noise
        )

    def starts(self, key):
        init_key, length_key, key = jax.random.split(key, 3)
        lengths = jax.random.randint(length_key, (self.games,), 0, self.random_start + 1)

        def move(number, games):
            logits = jnp.log(games.legal_action_mask)
            action = jax.random.categorical(jax.random.fold_in(key, number), logits)
            after = jax.vmap(self.env.step)(games, action)
            return select((number < lengths) & ~after.terminated, after, games)

        games = jax.vmap(self.env.init)(jax.random.split(init_key, self.games))
        return jax.lax.fori_loop(0, self.random_start, move, games)

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key):
        params_key, games_key, key = jax.random.split(key, 3)
        games, shape = self.starts(games_key), (self.window, self.steps * self.games)
        params = self.network.init(params_key, games.observation)
        replay = (
            jnp.zeros(shape + self.env.observation_shape, games.observation.dtype),
            jnp.zeros((*shape, self.env.num_actions)),
            jnp.zeros(shape),
        )
        return State(params, optax.scale_by_adam().init(params), games, replay, jnp.int32(0), key)

    @functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
    def play(self, state):
        key, start_key, play_key = jax.random.split(state.key, 3)
        starts = self.starts(start_key)

        def move(games, number):
            key = jax.random.fold_in(play_key, number)
            found = self.search(state.params, key, games, self.simulations)
            after = jax.vmap(self.env.step)(games, found.action)
            fresh = jax.tree.map(lambda x: jnp.roll(x, number, axis=0), starts)
            row = games.observation, found.action_weights, outcome(games, after)
            return select(after.terminated, fresh, after), row

        def earlier(later, step):
            value = step[0] + step[1] * later
            return value, value

        games, (obs, policy, steps) = jax.lax.scan(move, state.games, jnp.arange(self.steps))
        # A game that goes on into the next iteration counts as the network values it.
        _, value = jax.lax.scan(earlier, self.evaluate(state.params, games)[1], steps, reverse=True)
        replay = tuple(
            kept.at[state.iteration % self.window].set(jax.lax.collapse(new, 0, 2))
            for kept, new in zip(state.replay, (obs, policy, value), strict=True)
        )
        return state._replace(games=games, replay=replay, iteration=state.iteration + 1, key=key)

    @functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
    def update(self, state, share_done):
        key, draw_key = jax.random.split(state.key)
        filled = jnp.minimum(state.iteration, self.window) * self.steps * self.games
        index = jax.random.randint(draw_key, (self.batch_size,), 0, filled)
        obs, policy, value = (jax.lax.collapse(x, 0, 2)[index] for x in state.replay)
        if self.mirror:
            half = jnp.arange(self.batch_size) % 2 == 0
            obs, policy = select(half, (obs[:, :, ::-1], policy[:, ::-1]), (obs, policy))

        def loss(params):
            logits, guess = self.network.apply(params, obs)
            return jnp.mean(optax.softmax_cross_entropy(logits, policy) + (guess - value) ** 2)

        steps, adam = optax.scale_by_adam().update(jax.grad(loss)(state.params), state.optimiser)
        rate = optax.cosine_decay_schedule(self.learning_rate, 1, alpha=0.05)(share_done)
        params = optax.apply_updates(state.params, optax.tree.scale(-rate, steps))
        return state._replace(params=params, optimiser=adam, key=key)

    def iterate(self, state, share_done=0.0):
        state = self.play(state)
        # Not a scan, inside which a convolution's gradient is many times slower on a CPU.
        for _ in range(self.updates):
            state = self.update(state, share_done)
        return state

    @functools.partial(jax.jit, static_argnums=(0, 3))
    def choose(self, params, moves, simulations):
        """The action after each row of `moves`, padded with -1. It plays without noise."""

        def move(games, action):
            after = jax.vmap(self.env.step)(games, jnp.maximum(action, 0))
            return select(action >= 0, after, games), None

        key = jax.random.key(0)
        games = jax.vmap(self.env.init)(jax.random.split(key, len(moves)))
        games, _ = jax.lax.scan(move, games, moves.T)
        if not simulations:
            return jnp.argmax(self.evaluate(params, games)[0], axis=-1)
        return self.search(params, key, games, simulations, noise=0.0).action
