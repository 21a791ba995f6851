"""The games with chance or hidden information."""

from collections.abc import Callable

from muzero_jax.envs.boards.games import plain_game
from muzero_jax.envs.boards.twenty_forty_eight import TwentyFortyEight
from muzero_jax.envs.task import Task


def _twenty_forty_eight(name: str) -> Task:
    game = TwentyFortyEight()
    # Merges pay without limit. This is what the game's goal pays.
    return Task(name, game.spec, game, chance=game, largest_reward=2048)


def _backgammon(name: str) -> Task:
    game = plain_game(name, max_steps=2_000)
    from muzero_jax.envs.boards.backgammon import Rolls

    return Task(name, game.spec, game, chance=Rolls(game), largest_reward=3)


def _poker(name: str, max_steps: int, largest_stake: int) -> Task:
    game = plain_game(name, max_steps=max_steps)
    return Task(name, game.spec, game, hidden=True, largest_reward=largest_stake)


UNCERTAIN: dict[str, Callable[[str], Task]] = {
    "2048": _twenty_forty_eight,
    "backgammon": _backgammon,
    "kuhn_poker": lambda name: _poker(name, max_steps=3, largest_stake=2),
    "leduc_holdem": lambda name: _poker(name, max_steps=8, largest_stake=13),
}
