"""The published settings. docs/papers.md lists every departure."""

from muzero_jax.acting.config import Resignation, SelfPlay
from muzero_jax.agents.config import Efficiency, Puct, Reanalyse, Zero
from muzero_jax.envs.config import Atari, Board, GameName
from muzero_jax.networks.config import Architecture
from muzero_jax.replay.config import Memory
from muzero_jax.training.config import Config, Gate, Learning, override

# A row for each game: the Dirichlet noise's alpha, and a typical game's length.
_BOARDS = {
    "go_9x9": (0.03, 100),
    "go_19x19": (0.03, 256),
    "chess": (0.3, 128),
    "shogi": (0.15, 128),
}
_ENVS, _STEPS = 2048, 16


def _sgd(batch_size: int, updates: int, learning_rate: float) -> Learning:
    return Learning(
        optimiser="sgd",
        batch_size=batch_size,
        updates=updates,
        learning_rate=learning_rate,
        final_rate=1.0,
        warmup_updates=0,
        weight_decay=1e-4,
        max_gradient_norm=None,
        averaging=0.0,
    )


def _decaying(learning: Learning, tenfold_over: int) -> Learning:
    """Over MuZero's million updates."""
    return override(learning, {"decay": "exponential", "final_rate": 0.1 ** (1e6 / tenfold_over)})


def alphazero(game: GameName) -> Config:
    alpha, length = _BOARDS[game]
    drops = (0 if game.startswith("go") else 100_000, 300_000, 500_000)
    return Config(
        env=Board(game, symmetries=False, encoding="paper" if game == "shogi" else "pgx"),
        agent=Zero(
            model="rules",
            network=Architecture(
                layers="conv", width=256, blocks=19, head_width=256, precision="bfloat16"
            ),
            search=Puct(dirichlet_alpha=alpha, normalise="tree"),
            simulations=800,
            play_simulations=800,
        ),
        self_play=SelfPlay(envs=_ENVS, steps=_STEPS, temperature=1.0, sampled_moves=30),
        replay=Memory(steps=1_000_000 * length // _ENVS),
        learning=override(_sgd(4096, 4, 0.2), {"rate_drops": drops}),
        schedule=700_000 // 4,
        save_every=1000,
        eval_every=1000,
    )


ALPHAGO_ZERO = override(
    alphazero("go_19x19"),
    {
        "env.symmetries": True,
        "agent.simulations": 1600,
        "agent.play_simulations": 1600,
        "agent.leaf_symmetry": True,
        "self_play.resignation": Resignation(mistakes=0.05, played_out=0.1),
        "replay.steps": 500_000 * _BOARDS["go_19x19"][1] // _ENVS,
        "learning": override(_sgd(2048, 20, 0.01), {"rate_drops": (400_000, 600_000)}),
        "gate": Gate(every=1000 // 20, games=400, share=0.55),
        "schedule": 700_000 // 20,
    },
)


def muzero(game: GameName) -> Config:
    network = Architecture(
        layers="conv",
        width=256,
        blocks=16,
        dynamics_blocks=16,
        head_width=256,
        precision="bfloat16",
    )
    rate = 0.01 if game.startswith("go") else 0.1
    return override(
        alphazero(game),
        {
            "agent.model": "learned",
            "agent.network": network,
            "learning": _decaying(_sgd(2048, 8, rate), 400_000),
            "schedule": 1_000_000 // 8,
        },
    )


MUZERO_ATARI = Config(
    env=Atari("Pong", size=96, colour=True, all_actions=True),
    agent=Zero(
        network=Architecture(
            layers="conv",
            downsampling=(2, 3, 3),
            width=256,
            blocks=16,
            dynamics_blocks=16,
            head_width=256,
            precision="bfloat16",
        ),
        history=32,
        search=Puct(dirichlet_alpha=0.25, normalise="tree"),
        simulations=50,
        play_simulations=50,
        gamma=0.997,
        td_steps=10,
        support=300,
        squash_values=True,
    ),
    # A step is sampled 0.1 times: 10 updates of 1,024 for each 102,400 steps.
    self_play=SelfPlay(envs=512, steps=200, temperature=1.0, temperature_halvings=(50_000, 75_000)),
    replay=Memory(steps=125_000 * 200 // 512, priority=1.0, correction=(1.0, 1.0)),
    learning=_decaying(_sgd(1024, 10, 0.05), 350_000),
    schedule=100_000,
    save_every=1000,
    eval_every=1000,
)

# A step is sampled twice.
MUZERO_REANALYSE_ATARI = override(
    MUZERO_ATARI,
    {
        "agent.td_steps": 5,
        "agent.value_weight": 0.25,
        "agent.reanalyse": Reanalyse(share=0.8, target_period=1000),
        "self_play.steps": 10,
    },
)

EFFICIENTZERO_ATARI = Config(
    env=Atari("Pong", size=96, colour=True, lives_end_returns=True),
    agent=Zero(
        network=Architecture(
            layers="conv",
            downsampling=(1, 1, 1),
            past_actions=False,
            width=64,
            blocks=1,
            dynamics_blocks=1,
            head_width=32,
        ),
        history=4,
        search=Puct(dirichlet_alpha=0.3, normalise="tree"),
        simulations=50,
        play_simulations=50,
        gamma=0.997**4,
        td_steps=5,
        support=300,
        squash_values=True,
        clip_rewards=True,
        value_weight=0.25,
        reanalyse=Reanalyse(share=0.99, bootstrap="search", shorten_every=30_000),
        efficiency=Efficiency(2.0, 1024, prefix_width=512, shift=4, intensity=0.05),
    ),
    self_play=SelfPlay(envs=4, steps=25, temperature=1.0, temperature_halvings=(500, 750)),
    replay=Memory(steps=25_000, priority=0.6),
    learning=override(
        _sgd(256, 120, 0.2),
        {"rate_drops": (100_000,), "warmup_updates": 1000, "max_gradient_norm": 5.0},
    ),
    schedule=1000,
    eval_every=100,
)
