"""From what a GUI allows and what the user has set, to the limits of one search."""

import dataclasses


@dataclasses.dataclass
class Budget:
    simulations: int | None = None  # the user's limit on every move
    overhead: float = 0.05  # seconds that a move loses on its way to the clock

    def limits(
        self, simulations: int | None, seconds: float | None
    ) -> tuple[int | None, float | None]:
        """`Thinker.think`'s, which spends the run's own number if both are None."""
        counts = [count for count in (simulations, self.simulations) if count is not None]
        if seconds is not None:
            seconds = max(seconds - self.overhead, seconds / 4)
        return min(counts, default=None), seconds
