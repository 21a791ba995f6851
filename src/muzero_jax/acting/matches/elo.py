"""Ratings from results. A draw is half a point."""

import math

import numpy as np

_PER_LOGIT = 400 / math.log(10)
_Z = 1.96  # for 95% intervals


def elo_interval(points: float, games: int) -> tuple[float, float, float]:
    """The Elo difference and Wilson's interval. A clean sweep gives up a quarter point."""

    def elo(share: float) -> float:
        share = min(max(share, 0.25 / games), 1 - 0.25 / games)
        return _PER_LOGIT * math.log(share / (1 - share))

    share, z_squared = points / games, _Z**2 / games
    centre = share + z_squared / 2
    radius = math.sqrt(z_squared * (share * (1 - share) + z_squared / 4))
    return (
        elo(share),
        elo((centre - radius) / (1 + z_squared)),
        elo((centre + radius) / (1 + z_squared)),
    )


def fit_ratings(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each player's most likely Elo over player 0, and the radius of its interval.

    `points[i, j]` is what i took from j. Matches must connect all the players.
    """
    games = points + points.T
    points = np.where(games > 0, np.clip(points, 0.25, games - 0.25), 0)
    strength = np.zeros(len(points))
    for _ in range(200):
        expected = 1 / (1 + np.exp(strength[None] - strength[:, None]))
        weights = games * expected * (1 - expected)
        covariance = np.linalg.inv((np.diag(weights.sum(1)) - weights)[1:, 1:])
        newton = covariance @ (points - games * expected).sum(1)[1:]
        strength[1:] += newton / max(np.abs(newton).max(), 1)
    return _PER_LOGIT * strength, _PER_LOGIT * _Z * np.sqrt(np.append(0, np.diag(covariance)))
