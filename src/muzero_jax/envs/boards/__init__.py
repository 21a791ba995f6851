"""pgx's games, with their rules corrected, and envpool's ports of them.

The modules named after a game import pgx, which starts JAX's back end. They are imported only when
their game is made.
"""

from muzero_jax.envs.boards.tasks import board_task, minatar_task

__all__ = ["board_task", "minatar_task"]
