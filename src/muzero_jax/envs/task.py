"""Everything that follows from the choice of environment."""

import dataclasses

from muzero_jax.core.types import Env, Game, Spec
from muzero_jax.envs.auto_reset import AutoReset
from muzero_jax.envs.config import Board, Control
from muzero_jax.envs.pgx_game import PgxGame
from muzero_jax.envs.pool import Pool, pool_spec
from muzero_jax.envs.symmetries import Symmetries, board_symmetries


@dataclasses.dataclass(frozen=True)
class Task:
    name: str
    spec: Spec
    game: Game | None = None  # where the rules are known
    symmetries: Symmetries | None = None
    random_start: int = 0

    def env(self, size: int, training: bool = False) -> Env:
        if self.game is None:
            return Pool(self.name, size)
        return AutoReset(self.game, size, self.random_start if training else 0)


def make_task(config: Board | Control) -> Task:
    if isinstance(config, Control):
        return Task(config.name, pool_spec(config.name))
    game = PgxGame(config.name)
    symmetries = board_symmetries(config.name, game.spec) if config.symmetries else None
    return Task(config.name, game.spec, game, symmetries, config.random_start)
