"""Between our numbered choices and the actions of a Gymnasium space."""

import dataclasses
from typing import Any

import numpy as np

from muzero_jax.core.errors import UsageError


@dataclasses.dataclass(frozen=True, eq=False)
class ActionCodec:
    """Each factor's choices are evenly spaced from `low` to `high`, shaped as the space."""

    low: np.ndarray
    high: np.ndarray
    sizes: np.ndarray
    factored: bool

    @classmethod
    def of(cls, space: Any, bins: int) -> ActionCodec:
        from gymnasium import spaces

        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            factored = isinstance(space, spaces.MultiDiscrete)
            sizes = np.asarray(space.nvec if factored else space.n)
            low = np.asarray(space.start, space.dtype)
            return cls(low, (low + (sizes - 1)).astype(space.dtype), sizes, factored)
        if isinstance(space, spaces.MultiBinary):
            low = np.zeros(space.shape, space.dtype)
            return cls(low, low + 1, np.full(space.shape, 2), True)
        if not isinstance(space, spaces.Box):
            raise UsageError(
                f"Actions cannot be {space}. "
                "Use `Discrete`, `MultiDiscrete`, `MultiBinary` or `Box`."
            )
        # Some libraries write the largest float for "no bound".
        if not space.is_bounded() or max(-float(space.low.min()), float(space.high.max())) > 1e30:
            raise UsageError(f"Actions need bounds, and {space} has none. Give it finite ones.")
        sizes = np.full(space.shape, bins)
        if space.dtype.kind != "f":
            sizes = space.high.astype(int) - space.low.astype(int) + 1
        return cls(space.low, space.high, sizes, True)

    @property
    def factors(self) -> tuple[int, ...] | None:
        return tuple(self.sizes.ravel().tolist()) if self.factored else None

    def decode(self, action: np.ndarray) -> np.ndarray:
        batch = action.shape[: action.ndim - self.factored]
        values = self.low + action.reshape(batch + self.low.shape) * self._spacing
        return np.asarray(np.clip(values.astype(self.low.dtype), self.low, self.high))

    def native(self, action: Any) -> Any:
        """One action as the environment takes it."""
        decoded = self.decode(np.asarray(action))
        return decoded if self.factored else int(decoded)

    def encode(self, action: Any) -> np.ndarray:
        """The nearest choices to one action of the space."""
        offsets = np.reshape(action, self.low.shape).astype(float) - self.low
        choices = np.rint(offsets / np.where(self._spacing > 0, self._spacing, 1))
        choices = np.clip(choices, 0, self.sizes - 1).astype(np.int32)
        return choices.ravel() if self.factored else choices

    @property
    def _spacing(self) -> np.ndarray:
        return (self.high.astype(float) - self.low) / np.maximum(self.sizes - 1, 1)
