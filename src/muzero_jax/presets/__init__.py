"""Named configurations: `ALGORITHM-ENV` for a laptop, and `ALGORITHM-ENV-paper` as published."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from muzero_jax.core.errors import unknown
from muzero_jax.envs.config import GameName
from muzero_jax.presets import atari, boards, chance, control, papers, q_learning
from muzero_jax.training.config import Config, checked, override


class Preset(NamedTuple):
    summary: str
    config: Config


def _large_boards() -> Iterator[tuple[str, Preset]]:
    games: dict[str, tuple[GameName, str]] = {
        "go9": ("go_9x9", "9x9 Go"),
        "go19": ("go_19x19", "19x19 Go"),
        "chess": ("chess", "chess"),
        "shogi": ("shogi", "shogi"),
    }
    for short, (game, title) in games.items():
        for algorithm, rules, published in (
            ("MuZero", False, papers.muzero),
            ("AlphaZero", True, papers.alphazero),
        ):
            name, summary = f"{algorithm.lower()}-{short}", f"{algorithm} on {title}"
            yield name, Preset(summary, boards.convolutional(game, rules))
            yield f"{name}-paper", Preset(f"{summary}, as published", published(game))


PRESETS = {
    "muzero-cartpole": Preset("MuZero on envpool's CartPole-v1", control.CARTPOLE),
    "reanalyse-cartpole": Preset(
        "MuZero Reanalyse on CartPole-v1, from few steps", control.CARTPOLE_REANALYSE
    ),
    "muzero-tictactoe": Preset("MuZero on tic-tac-toe", boards.TICTACTOE),
    "muzero-connect4": Preset("MuZero on Connect Four", boards.MUZERO_CONNECT4),
    "alphazero-connect4": Preset("AlphaZero on Connect Four", boards.ALPHAZERO_CONNECT4),
    **dict(_large_boards()),
    "muzero-minatar-breakout": Preset("MuZero on MinAtar's Breakout", atari.MINATAR_BREAKOUT),
    "muzero-pong": Preset("MuZero on Pong, from pixels", atari.PONG),
    "muzero-pong-paper": Preset("MuZero on Atari, as published", papers.MUZERO_ATARI),
    "reanalyse-pong-paper": Preset(
        "MuZero Reanalyse on Atari, as published", papers.MUZERO_REANALYSE_ATARI
    ),
    "efficientzero-pong": Preset("EfficientZero on Pong, from few steps", atari.EFFICIENT_PONG),
    "efficientzero-pong-paper": Preset(
        "EfficientZero on Atari-100k, as published", papers.EFFICIENTZERO_ATARI
    ),
    "stochastic-muzero-2048": Preset("Stochastic MuZero on 2048", chance.STOCHASTIC_2048),
    "muzero-2048": Preset("The same with a deterministic model", chance.MUZERO_2048),
    "stochastic-muzero-backgammon": Preset(
        "Stochastic MuZero on backgammon", chance.STOCHASTIC_BACKGAMMON
    ),
    "alphazero-backgammon": Preset(
        "AlphaZero on backgammon, averaging over rolls", chance.ALPHAZERO_BACKGAMMON
    ),
    "sampled-muzero-pendulum": Preset("Sampled MuZero on envpool's Pendulum-v1", control.PENDULUM),
    "sampled-muzero-halfcheetah": Preset(
        "Sampled MuZero on MuJoCo's HalfCheetah", control.HALF_CHEETAH
    ),
    "alphagozero-go9": Preset("AlphaGo Zero on 9x9 Go", boards.ALPHAGO_ZERO_GO9),
    "alphagozero-go19-paper": Preset("AlphaGo Zero on 19x19 Go, as published", papers.ALPHAGO_ZERO),
    "qlearning-frozenlake": Preset("Tabular Q-learning on FrozenLake-v1", q_learning.TABULAR),
    "dqn-cartpole": Preset("DQN on CartPole-v1", q_learning.CARTPOLE),
    "dqn-minatar-breakout": Preset("DQN on MinAtar's Breakout", q_learning.MINATAR_BREAKOUT),
    "dqn-go9": Preset("DQN on 9x9 Go, by self-play", q_learning.GO9),
    "dqn-pong-paper": Preset("DQN on Atari, as published", q_learning.NATURE),
}


def preset(name: str, changes: Mapping[str, Any] | None = None, **fields: Any) -> Config:
    """As in `preset("muzero-connect4", {"agent.simulations": 8}, seed=1)`."""
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return checked(override(PRESETS[name].config, {**(changes or {}), **fields}))
