"""Predicted against real, by depth, each beside what it should beat."""

from typing import NamedTuple

import numpy as np

from muzero_jax.reports.episodes import Episodes
from muzero_jax.reports.unrolls import Unrolls

_BINS, _FEWEST_IN_BIN = 12, 5


class Measure(NamedTuple):
    """Lines with a number for each depth from 0, or NaN. The first is the model's."""

    title: str
    lines: dict[str, np.ndarray]
    share: bool = False


class Calibration(NamedTuple):
    """By depth, `[2, bins]`: the mean predicted and real numbers in each range of predictions."""

    title: str
    points: dict[int, np.ndarray]


def mean_by_depth(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.where(mask, values, 0).sum(0, dtype=np.float64) / mask.sum(0)


def judge(
    unrolls: Unrolls, episodes: Episodes, gamma: float
) -> tuple[list[Measure], list[Calibration]]:
    rows, decided = episodes.rows, unrolls.decided
    at = episodes.ahead(np.arange(len(decided)), decided.shape[1] - 1)
    moved, valued = unrolls.reached & (at != at[:, :1]), decided & episodes.settled[at]
    reward, ended = np.asarray(rows.reward)[at - 1], np.asarray(rows.discount)[at - 1] == 0
    returns = episodes.returns[at]

    def errors(
        title: str, real: np.ndarray, mask: np.ndarray, guesses: dict[str, np.ndarray]
    ) -> Measure:
        guesses["always the mean"] = mean_by_depth(real, mask)
        squares = {name: mean_by_depth((x - real) ** 2, mask) for name, x in guesses.items()}
        return Measure(title, {name: np.sqrt(x) for name, x in squares.items()})

    def imagined_and_seen(field: np.ndarray) -> dict[str, np.ndarray]:
        return {"imagined": field, "from the real observation": field[at, 0]}

    def of_policy(title: str, field: np.ndarray, chance: np.ndarray | None, share: bool) -> Measure:
        lines = imagined_and_seen(field) | ({} if chance is None else {"uniform": chance})
        return Measure(title, {name: mean_by_depth(x, decided) for name, x in lines.items()}, share)

    measures = [
        errors("Reward: RMS error", reward, moved, {"imagined": unrolls.reward}),
        errors("Value: RMS error", returns, valued, imagined_and_seen(unrolls.value)),
        of_policy("Policy: the search's best move", unrolls.agrees, unrolls.uniform_agrees, True),
        of_policy("Policy: KL divergence", unrolls.divergence, unrolls.uniform_divergence, False),
    ]
    if not np.all(np.asarray(rows.legal)[decided[:, 0]]):
        measures.append(of_policy("Policy: weight on illegal moves", unrolls.illegal, None, True))
    if np.any(moved & ended):
        foreseen = np.abs(unrolls.discount) < gamma / 2
        lines = {
            "real endings foreseen": mean_by_depth(foreseen, moved & ended),
            "false alarms on other moves": mean_by_depth(foreseen, moved & ~ended),
        }
        measures.append(Measure("Endings", lines, share=True))
    return measures, [
        _calibration("Reward", unrolls.reward, reward, moved),
        _calibration("Value", unrolls.value, returns, valued),
        _calibration("Weight on its best move", unrolls.confidence, unrolls.backing, decided),
    ]


def _calibration(title: str, guess: np.ndarray, real: np.ndarray, mask: np.ndarray) -> Calibration:
    points = {}
    for depth in np.flatnonzero(mask.any(0)).tolist():
        x, y = (field[mask[:, depth], depth].astype(np.float64) for field in (guess, real))
        counts, edges = np.histogram(x, _BINS, (x.min() - 1e-6, x.max() + 1e-6))
        sums = np.stack([np.histogram(x, edges, weights=field)[0] for field in (x, y)])
        points[depth] = sums[:, counts >= _FEWEST_IN_BIN] / counts[counts >= _FEWEST_IN_BIN]
    return Calibration(title, points)
