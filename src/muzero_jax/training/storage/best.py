"""The agent with a run's best evaluation. Of equal ones the later is kept."""

import logging
import math

import numpy as np

from muzero_jax.core.types import PyTree
from muzero_jax.training.hardware.devices import WHOLE
from muzero_jax.training.storage.checkpoints import Damaged, Shelf


class Best:
    """Its score is saved with it, because a run that resumes may not reach that score again."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._record, self._number = -math.inf, max(shelf.numbers(), default=0)
        if self._number:
            score = shelf.devices.place(WHOLE, np.float32(0))
            try:
                self._record = shelf.restore({"score": score})[1]["score"].item()
            except Damaged as error:
                logging.getLogger("muzero_jax").warning(f"{error} The next evaluation replaces it.")

    def offer(self, params: PyTree, score: np.float32) -> None:
        """Every process gives the same score."""
        if score >= self._record:
            self._record, self._number = float(score), self._number + 1
            saved = self._shelf.devices.everywhere(score)
            self._shelf.save(self._number, {"agent": params, "score": saved})
