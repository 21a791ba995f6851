"""Exact answers for a finite MDP. They ignore its time limit, as the agents' targets do."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from muzero_jax.core.errors import UsageError
from muzero_jax.envs.mdp import FiniteMdp

_MOST_SWEEPS = 100_000


class Solution(NamedTuple):
    values: np.ndarray  # [states]
    q: np.ndarray  # [states, actions]; -inf for an illegal action
    policy: np.ndarray  # [states], the first best action


def evaluate_policy(mdp: FiniteMdp, policy: ArrayLike, gamma: float) -> np.ndarray:
    """Each state's value under an action for each state, or under `[states, actions]` shares."""
    rewards, onward = _bellman(mdp, gamma)
    shares = np.asarray(policy)
    if shares.shape == rewards.shape[:1]:
        shares = shares[:, None] == np.arange(rewards.shape[1])
    if shares.shape != rewards.shape or not np.allclose((shares * mdp.legal).sum(-1), 1):
        raise UsageError("A policy needs a legal action, or shares of them, for each state.")
    system = np.eye(len(shares)) - np.einsum("sa,sat->st", shares, onward)
    if gamma == 1 and np.linalg.matrix_rank(system) < len(system):
        raise UsageError("Some episodes never end under this policy. Use a gamma below 1.")
    return np.linalg.solve(system, (shares * rewards).sum(-1))


def value_iteration(mdp: FiniteMdp, gamma: float, tolerance: float = 1e-10) -> Solution:
    rewards, onward = _bellman(mdp, gamma)
    values = np.zeros(len(rewards))
    for _ in range(_MOST_SWEEPS):
        q = np.where(mdp.legal, rewards + onward @ values, -np.inf)
        before, values = values, q.max(-1)
        if np.abs(values - before).max() <= tolerance * max(np.abs(values).max(), 1):
            return Solution(values, q, q.argmax(-1))
    raise UsageError(f"The values still change after {_MOST_SWEEPS:,} sweeps. Use a lower gamma.")


def _bellman(mdp: FiniteMdp, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """`Q = rewards + onward @ V`, which is 0 in a terminal state."""
    if not 0 <= gamma <= 1:
        raise UsageError(f"gamma must be from 0 to 1, not {gamma}.")
    transitions = mdp.transitions * ~mdp.terminal[:, None, None]
    return (transitions * mdp.rewards).sum(-1), gamma * transitions
