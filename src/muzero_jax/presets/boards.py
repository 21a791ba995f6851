"""Board games, sized for two CPU cores."""

from muzero_jax.acting.config import Resignation, SelfPlay
from muzero_jax.agents.config import Efficiency, Gumbel, Zero
from muzero_jax.envs.config import Board, GameName
from muzero_jax.networks.config import Architecture
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Gate, Learning, override

TICTACTOE = Config(
    env=Board("tic_tac_toe", random_start=6),
    agent=Zero(
        network=Architecture(width=64, blocks=2, dynamics_blocks=1),
        search=Gumbel(value_scale=0.1, rescale_values=False),
        simulations=24,
        unroll=3,
        td_lambda=0.5,
    ),
    self_play=SelfPlay(envs=128, steps=8),
    replay=Memory(steps=512),
    learning=Learning(batch_size=256, updates=16, learning_rate=3e-3),
    schedule=600,
)

ALPHAZERO_CONNECT4 = Config(
    env=Board("connect_four", random_start=30),
    agent=Zero(
        model="rules",
        network=Architecture(layers="board", width=128, blocks=1, dynamics_blocks=0),
        search=Gumbel(value_scale=0.3, rescale_values=False),
        simulations=8,
        prior_temperature=3.0,
        td_lambda=0.8,
    ),
    self_play=SelfPlay(envs=256, steps=16, temperature=0.5),
    # Targets go stale quickly: a longer window learns more slowly.
    replay=Memory(steps=192),
    learning=Learning("turbo-muon", batch_size=512, updates=20, learning_rate=0.012),
    schedule=2400,
    eval_every=500,
)

MUZERO_CONNECT4 = override(
    ALPHAZERO_CONNECT4,
    {"agent.model": "learned", "agent.unroll": 1, "learning.updates": 16, "schedule": 1400},
)


_LARGE: dict[GameName, tuple[int, int, int]] = {
    # Games side by side, the batch size, and the most random moves before a game.
    "go_9x9": (64, 128, 110),
    "go_19x19": (16, 32, 400),
    "chess": (32, 64, 60),
    "shogi": (16, 32, 60),
}


def convolutional(game: GameName, rules: bool) -> Config:
    envs, batch_size, random_start = _LARGE[game]
    # Only for shogi is envpool the faster source, and only MuZero can use it.
    from_envpool = game == "shogi" and not rules
    return Config(
        env=Board(game, "envpool") if from_envpool else Board(game, random_start=random_start),
        agent=Zero(
            model="rules" if rules else "learned",
            network=Architecture(layers="conv", width=32, blocks=2, dynamics_blocks=0),
            search=Gumbel(considered_actions=8, value_scale=0.5, rescale_values=False),
            simulations=8,
            play_simulations=32,
            unroll=1,
            td_steps=32,
            td_lambda=0.97,
            efficiency=Efficiency() if rules else Efficiency(1.0, projection_width=64),
        ),
        self_play=SelfPlay(envs=envs, steps=16),
        replay=Memory(steps=2048),
        learning=Learning(batch_size=batch_size, updates=12, learning_rate=4e-3),
        schedule=600,
        eval_every=100,
        eval_episodes=16,
    )


ALPHAGO_ZERO_GO9 = override(
    convolutional("go_9x9", rules=True),
    {
        "agent.leaf_symmetry": True,
        "self_play.resignation": Resignation(mistakes=0.05),
        "gate": Gate(every=30, games=32),
    },
)
