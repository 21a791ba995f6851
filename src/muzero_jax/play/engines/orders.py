"""What a UCI or USI `go` asks for."""

import dataclasses
import re

from muzero_jax.play.engines.clock import Clock

_NUMBERS = (
    "wtime", "btime", "winc", "binc", "byoyomi", "movestogo", "movetime", "nodes", "depth", "mate"
)  # fmt: skip
_FLAGS = ("infinite", "ponder")


@dataclasses.dataclass(frozen=True)
class Order:
    numbers: dict[str, int]
    infinite: bool
    ponder: bool
    moves: list[str]  # `searchmoves`
    ignored: list[str]  # as UCI asks, since whoever sent them is waiting for a move

    @classmethod
    def parse(cls, words: list[str]) -> Order:
        numbers, rest = {}, words[::-1]
        moves: list[str] = []
        others = ignored = list[str]()
        while rest:
            word = rest.pop()
            if word in _NUMBERS and rest and re.fullmatch("-?[0-9]{1,19}", rest[-1]):
                numbers[word] = int(rest.pop())
            elif word == "searchmoves":
                others = moves
            elif word not in _FLAGS:
                others.append(word)
        return cls(numbers, "infinite" in words, "ponder" in words, moves, ignored)

    @property
    def simulations(self) -> int | None:
        """The tree has no one depth, so each ply that is asked for doubles the work."""
        given = self.numbers
        plies = [given[key] * n for key, n in (("depth", 1), ("mate", 2)) if key in given]
        counts = [4 << min(max(depth, 0), 20) for depth in plies]
        counts += [max(given["nodes"], 0)] if "nodes" in given else []
        return min(counts, default=None)

    def seconds(self, side: str) -> float | None:
        """For the side whose clock is "w" or "b"."""
        given = {key: max(number, 0) / 1000 for key, number in self.numbers.items()}
        limits = [given["movetime"]] if "movetime" in given else []
        if f"{side}time" in given or "byoyomi" in given:
            times = (given.get(key, 0.0) for key in (f"{side}time", f"{side}inc", "byoyomi"))
            left, increment, byoyomi = times
            clock = Clock(left, increment, byoyomi, self.numbers.get("movestogo", 0))
            limits.append(clock.for_this_move())
        return min(limits, default=None)
