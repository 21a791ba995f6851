"""Tabular Q-learning and DQN."""

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import QLearning
from muzero_jax.envs.config import Atari, Envpool, Gymnasium
from muzero_jax.networks.config import Architecture
from muzero_jax.presets import atari, boards
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Learning, override

# With plain SGD on half the squared error, an update is `Q += rate / batch_size * error`.
TABULAR = Config(
    env=Gymnasium("FrozenLake-v1"),
    agent=QLearning(kind="table", target_period=1, error_clip=None),
    self_play=SelfPlay(envs=16, steps=16, epsilon=(1.0, 0.5)),
    replay=Memory(steps=4096),
    learning=Learning(
        optimiser="sgd",
        momentum=0.0,
        batch_size=64,
        updates=64,
        learning_rate=1.0,
        final_rate=0.05,
        warmup_updates=0,
        weight_decay=0.0,
        max_gradient_norm=None,
        averaging=0.0,
    ),
    schedule=500,
    save_every=250,
)

CARTPOLE = Config(
    env=Envpool("CartPole-v1"),
    agent=QLearning(
        network=Architecture(width=64, blocks=1), td_steps=5, double=True, target_period=64
    ),
    self_play=SelfPlay(envs=32, steps=16, epsilon=(1.0, 0.1), epsilon_iterations=100),
    replay=Memory(steps=16_384),
    learning=Learning(batch_size=128, updates=32, learning_rate=3e-3, final_rate=0.01),
    schedule=600,
    eval_every=100,
)

MINATAR_BREAKOUT = override(
    atari.MINATAR_BREAKOUT,
    {
        "agent": QLearning(network=atari.MINATAR_BREAKOUT.agent.network, td_steps=3, double=True),
        "self_play.epsilon": (1.0, 0.02),
        "learning.learning_rate": 2e-3,
        "schedule": 2500,
        "save_every": 250,
        "eval_every": 250,
    },
)

_GO = boards.convolutional("go_9x9", rules=True)
GO9 = override(
    _GO,
    {
        "agent": QLearning(network=_GO.agent.network, gamma=1.0, td_steps=8, double=True),
        "self_play.epsilon": (0.5, 0.05),
        "learning.learning_rate": 2e-3,
        "schedule": 1200,
    },
)

# An update for each four steps, over 50 million steps.
NATURE = Config(
    env=Atari("Pong", size=84, lives_end_returns=True),
    agent=QLearning(
        kind="plain",
        network=Architecture(
            stem=((32, 8, 4), (64, 4, 2), (64, 3, 1)),
            padded_stem=False,
            past_actions=False,
            width=512,
        ),
        history=4,
        target_period=2500,
        clip_rewards=True,
    ),
    self_play=SelfPlay(envs=8, steps=50, epsilon=(1.0, 0.1), epsilon_iterations=2500),
    replay=Memory(steps=125_000),
    learning=Learning(
        optimiser="rmsprop",
        batch_size=32,
        updates=100,
        learning_rate=2.5e-4,
        final_rate=1.0,
        idle_updates=12_500,
        warmup_updates=0,
        weight_decay=0.0,
        max_gradient_norm=None,
        averaging=0.0,
    ),
    schedule=125_000,
    log_every=100,
    save_every=2500,
    eval_every=2500,
    eval_episodes=30,
)
