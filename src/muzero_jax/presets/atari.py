"""Atari and MinAtar, sized for two CPU cores."""

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import Efficiency, Gumbel, Reanalyse, Zero
from muzero_jax.envs.config import Atari, MinAtar
from muzero_jax.networks.config import Architecture
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Learning, override

# Without it the model is slow to learn what actions do.
_CONSISTENCY = Efficiency(consistency_weight=2.0, projection_width=64)

MINATAR_BREAKOUT = Config(
    env=MinAtar("breakout"),
    agent=Zero(
        network=Architecture(stem=((16, 3, 1),), width=128, blocks=1),
        search=Gumbel(value_scale=0.05, rescale_values=False),
        simulations=8,
        play_simulations=16,
        unroll=3,
        gamma=0.99,
        td_steps=10,
        td_lambda=0.9,
        support=10,
        squash_values=True,
        efficiency=_CONSISTENCY,
    ),
    self_play=SelfPlay(envs=128, steps=16),
    replay=Memory(steps=2048),
    learning=Learning(batch_size=256, updates=24, learning_rate=4e-3),
    schedule=1000,
    eval_every=200,
)

PONG = Config(
    env=Atari("Pong", size=48, lives_end_returns=True),
    agent=Zero(
        network=Architecture(stem=((32, 4, 4), (32, 2, 2)), motion=True, width=128, blocks=1),
        history=4,
        search=Gumbel(value_scale=1.0, rescale_values=False),
        simulations=12,
        play_simulations=24,
        unroll=3,
        gamma=0.99,
        td_steps=10,
        td_lambda=0.9,
        support=10,
        squash_values=True,
        clip_rewards=True,
        efficiency=_CONSISTENCY,
    ),
    self_play=SelfPlay(envs=32, steps=32),
    replay=Memory(steps=4096),
    learning=Learning(batch_size=128, updates=32, learning_rate=2e-3),
    schedule=1200,
    save_every=200,
    eval_every=400,
    eval_episodes=8,
)

EFFICIENT_PONG = override(
    PONG,
    {
        "agent.td_steps": 5,
        "agent.td_lambda": 1.0,
        "agent.reanalyse": Reanalyse(share=0.5, fresh_steps=10_000, shorten_every=30_000),
        "agent.efficiency": Efficiency(2.0, 64, prefix_width=64, shift=1, intensity=0.05),
        "self_play": SelfPlay(envs=8, steps=16),
        "replay": Memory(steps=12_500, priority=0.6),
        "learning": Learning(batch_size=128, updates=32, learning_rate=2e-3),
        "schedule": 781,
        "eval_every": 200,
    },
)
