"""Classic control, sized for two CPU cores."""

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import Efficiency, Gumbel, Reanalyse, Zero
from muzero_jax.envs.config import Envpool
from muzero_jax.networks.config import Architecture
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Learning, override

CARTPOLE = Config(
    env=Envpool("CartPole-v1"),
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
    replay=Memory(steps=1024),
    learning=Learning(batch_size=128, updates=16, learning_rate=3e-3),
    schedule=500,
)


CARTPOLE_REANALYSE = override(
    CARTPOLE,
    {
        "agent.search.value_scale": 0.01,
        "agent.td_steps": 10,
        "agent.reanalyse": Reanalyse(share=1.0, target_period=32),
        "agent.efficiency": Efficiency(consistency_weight=2.0, projection_width=32),
        # From so few episodes, only a hot policy shows the model how to come back from a drift.
        "self_play": SelfPlay(envs=8, steps=5, temperature=3.0),
        "replay": Memory(steps=2500, priority=0.6),
        "learning": Learning(batch_size=64, updates=30, learning_rate=3e-3, weight_decay=0.1),
        "schedule": 375,
        "eval_every": 25,
    },
)
