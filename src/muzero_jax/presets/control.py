"""Classic control, sized for two CPU cores."""

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import Efficiency, Gumbel, Reanalyse, Sampling, Zero
from muzero_jax.envs.config import Envpool
from muzero_jax.networks.config import Architecture
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Learning, override

CARTPOLE = Config(
    env=Envpool("CartPole-v1"),
    agent=Zero(
        network=Architecture(width=32, blocks=1, dynamics_blocks=1, head_width=32),
        search=Gumbel(value_scale=0.02, rescale_values=False),
        simulations=4,
        play_simulations=16,
        prior_temperature=2.0,
        unroll=2,
        gamma=0.99,
        td_steps=30,
        support=10,
        squash_values=True,
    ),
    self_play=SelfPlay(envs=32, steps=16),
    replay=Memory(steps=512),
    learning=Learning("turbo-muon", batch_size=128, updates=16, learning_rate=0.01),
    schedule=500,
)


CARTPOLE_REANALYSE = override(
    CARTPOLE,
    {
        "agent.search.value_scale": 0.01,
        "agent.simulations": 8,
        "agent.prior_temperature": 1.0,
        "agent.unroll": 5,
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

PENDULUM = Config(
    env=Envpool("Pendulum-v1", bins=11),
    agent=Zero(
        network=Architecture(width=64, blocks=1, dynamics_blocks=1, head_width=64),
        search=Gumbel(value_scale=0.02, rescale_values=False),
        sampling=Sampling(actions=4),
        simulations=8,
        play_simulations=16,
        unroll=3,
        gamma=0.97,
        td_steps=5,
        support=25,
        squash_values=True,
        efficiency=Efficiency(consistency_weight=2.0, projection_width=32),
    ),
    self_play=SelfPlay(envs=64, steps=16),
    replay=Memory(steps=512),
    learning=Learning(batch_size=128, updates=16, learning_rate=4e-3),
    schedule=600,
    eval_every=100,
)

HALF_CHEETAH = override(
    PENDULUM,
    {
        "env": Envpool("HalfCheetah-v5"),
        "agent.network.width": 128,
        "agent.sampling.actions": 8,
        "agent.search.value_scale": 0.05,
        "agent.support": 30,
        "learning.batch_size": 256,
        "schedule": 2000,
        "eval_every": 400,
        "eval_episodes": 8,
    },
)
