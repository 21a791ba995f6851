"""Where each game's actions lie on its observation, as `Spec.action_grid` wants them."""

import numpy as np


def cells(size: int) -> np.ndarray:
    """A stone on each cell, row by row."""
    return np.arange(size * size).reshape(size, size, 1)


def chess(size: int, planes: int) -> np.ndarray:
    """Moves by the square that they leave. Squares count up each file, from the mover's side."""
    return np.rot90(np.arange(size * size * planes).reshape(size, size, planes))


def shogi(rows: int, columns: int, planes: int) -> np.ndarray:
    """One plane after another. Squares count down each file, from the file on the mover's right."""
    return np.arange(planes * columns * rows).reshape(planes, columns, rows).T[:, ::-1]
