"""Named configurations, `ALGORITHM-ENV`. Each is sized for two CPU cores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import Gumbel, Zero
from muzero_jax.core.errors import unknown
from muzero_jax.envs.config import Board, Control
from muzero_jax.networks.config import Architecture
from muzero_jax.training.config import Config, Learning, checked, override


class Preset(NamedTuple):
    summary: str
    config: Config


_CARTPOLE = Config(
    env=Control("CartPole-v1"),
    agent=Zero(
        network=Architecture(width=32, blocks=1, dynamics_blocks=1, head_width=32),
        search=Gumbel(value_scale=0.02, rescale_values=False),
        simulations=8,
        play_simulations=16,
        gamma=0.99,
        td_steps=30,
        support=10,
        squash_values=True,
    ),
    self_play=SelfPlay(envs=64, steps=16),
    learning=Learning(batch_size=128, updates=16, replay_steps=1024, learning_rate=3e-3),
    schedule=500,
)

_TICTACTOE = Config(
    env=Board("tic_tac_toe", random_start=6),
    agent=Zero(
        network=Architecture(width=64, blocks=2, dynamics_blocks=1),
        search=Gumbel(value_scale=0.1, rescale_values=False),
        simulations=24,
        unroll=3,
        td_lambda=0.5,
    ),
    self_play=SelfPlay(envs=128, steps=8),
    learning=Learning(batch_size=256, updates=16, replay_steps=512, learning_rate=3e-3),
    schedule=600,
)

_MUZERO_CONNECT4 = Config(
    env=Board("connect_four", random_start=30),
    agent=Zero(
        network=Architecture(width=128, blocks=2, dynamics_blocks=1),
        # A young model's Q is mostly noise, and following it closely teaches racing, not defence.
        search=Gumbel(value_scale=0.05, rescale_values=False),
        simulations=12,
        unroll=3,
        td_lambda=0.8,
    ),
    self_play=SelfPlay(envs=256, steps=16, temperature=1.0),
    learning=Learning(batch_size=1024, updates=20, replay_steps=1024, learning_rate=8e-3),
    schedule=1000,
    eval_every=200,
)

_ALPHAZERO_CONNECT4 = Config(
    env=Board("connect_four", random_start=24),
    agent=Zero(
        model="rules",
        network=Architecture(width=128, blocks=3),
        search=Gumbel(value_scale=0.15, rescale_values=False),
        simulations=24,
        td_lambda=0.7,
    ),
    self_play=SelfPlay(envs=256, steps=16),
    learning=Learning(batch_size=1024, updates=24, replay_steps=1024),
    schedule=1200,
    eval_every=250,
)

PRESETS = {
    "muzero-cartpole": Preset("MuZero on envpool's CartPole-v1", _CARTPOLE),
    "muzero-tictactoe": Preset("MuZero on tic-tac-toe", _TICTACTOE),
    "muzero-connect4": Preset("MuZero on Connect Four", _MUZERO_CONNECT4),
    "alphazero-connect4": Preset("AlphaZero on Connect Four", _ALPHAZERO_CONNECT4),
}


def preset(name: str, changes: Mapping[str, Any] | None = None, **fields: Any) -> Config:
    """As in `preset("muzero-connect4", {"agent.simulations": 8}, seed=1)`."""
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return checked(override(PRESETS[name].config, {**(changes or {}), **fields}))
