"""Games with chance, sized for two CPU cores."""

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import Efficiency, Gumbel, Stochastic, Zero
from muzero_jax.envs.config import Board
from muzero_jax.networks.config import Architecture
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Learning, override

_CONSISTENCY = Efficiency(consistency_weight=2.0, projection_width=64)

MUZERO_2048 = Config(
    env=Board("2048"),
    agent=Zero(
        network=Architecture(width=128, blocks=1, dynamics_blocks=1),
        search=Gumbel(value_scale=0.05, rescale_values=False),
        # One visit for each afterstate. A few sampled tiles below it add more noise than insight.
        simulations=4,
        play_simulations=4,
        unroll=1,
        gamma=0.99,
        td_steps=10,
        td_lambda=0.5,
        support=60,
        squash_values=True,
        efficiency=_CONSISTENCY,
    ),
    self_play=SelfPlay(envs=256, steps=16),
    # Targets lean on the values that self-play stored, which a short ring keeps fresh.
    replay=Memory(steps=64),
    learning=Learning(batch_size=512, updates=16, learning_rate=4e-3, final_rate=0.05),
    schedule=1500,
    save_every=250,
    eval_every=500,
)

STOCHASTIC_2048 = override(MUZERO_2048, {"agent.stochastic": Stochastic(outcomes=16)})

ALPHAZERO_BACKGAMMON = Config(
    env=Board("backgammon"),
    agent=Zero(
        model="rules",
        network=Architecture(width=128, blocks=2),
        search=Gumbel(considered_actions=8, value_scale=0.3, rescale_values=False),
        simulations=8,
        play_simulations=32,
        td_steps=32,
        td_lambda=0.9,
        support=3,
    ),
    self_play=SelfPlay(envs=128, steps=16),
    replay=Memory(steps=1024),
    learning=Learning(batch_size=512, updates=12, learning_rate=4e-3),
    schedule=1000,
    eval_every=200,
)

STOCHASTIC_BACKGAMMON = override(
    ALPHAZERO_BACKGAMMON,
    {
        "agent.model": "learned",
        "agent.stochastic": Stochastic(outcomes=32),
        "agent.efficiency": _CONSISTENCY,
        "agent.search.value_scale": 1.0,
        "agent.play_simulations": 8,
        "agent.unroll": 1,
        "agent.td_lambda": 0.95,
        "replay.steps": 256,
        "schedule": 600,
    },
)
