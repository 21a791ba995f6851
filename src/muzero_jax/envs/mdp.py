"""A finite Markov decision process, from arrays, as a game that any agent can play."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Spec, TimeStep


class _Outcomes(NamedTuple):
    """What can follow, as `[state, action, outcome]`."""

    state: np.ndarray
    odds: np.ndarray
    reward: np.ndarray


class FiniteMdp:
    """`transitions[s, a, s']` are probabilities, and `rewards` are `[s, a]` or `[s, a, s']`.

    `start` is a state or a distribution. Reaching a `terminal` state ends an episode. The agent
    sees its state one-hot, or else that state's row of `observations`.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        rewards: ArrayLike,
        start: ArrayLike = 0,
        terminal: ArrayLike = (),
        legal: ArrayLike | None = None,
        observations: ArrayLike | None = None,
        max_steps: int = 200,
    ) -> None:
        self.transitions = np.array(transitions, float)
        shape = self.transitions.shape
        if len(shape) != 3 or shape[0] != shape[2] or not self.transitions.size:
            raise UsageError(f"transitions must be [states, actions, states], not {list(shape)}.")
        states, actions, _ = shape
        given = _shaped("rewards", np.array(rewards, float), shape[:2], shape)
        self.rewards = np.broadcast_to(given.reshape(states, actions, -1), shape)
        self.start = _over_states("start", start, states, lists=False).astype(float)
        self.terminal = _over_states("terminal", terminal, states, lists=True).astype(bool)
        mask = np.ones(shape[:2], bool) if legal is None else np.array(legal, bool)
        self.legal = _shaped("legal", mask, shape[:2]) | self.terminal[:, None]
        # What is said of a terminal state, or of an illegal action, does not matter.
        unused = self.terminal[:, None] | ~self.legal
        self.transitions[unused] = np.eye(states)[np.nonzero(unused)[0]]
        _check_distributions("transitions", self.transitions)
        _check_distributions("start", self.start)
        if not self.legal.any(-1).all() or self.start[self.terminal].any():
            raise UsageError("Every state needs a legal action, and no start may be terminal.")
        seen = np.eye(states, dtype=bool) if observations is None else np.array(observations)
        seen = _shaped("observations", seen, (states, *seen.shape[1:]))
        self.observations = seen if seen.dtype == bool else seen.astype(np.float32)
        self.max_steps = max_steps

    # What follows from those is in properties, which a run's fingerprint leaves out.

    @functools.cached_property
    def spec(self) -> Spec:
        observation = jax.ShapeDtypeStruct(self.observations.shape[1:], self.observations.dtype)
        return Spec(observation, self.legal.shape[1], 1, self.max_steps)

    @functools.cached_property
    def hidden(self) -> bool:
        going_on = self.observations[~self.terminal]
        return len(np.unique(going_on, axis=0)) < len(going_on)

    @functools.cached_property
    def num_outcomes(self) -> int:
        return int((self.transitions > 0).sum(-1).max())

    @functools.cached_property
    def _outcomes(self) -> _Outcomes:
        order = np.argsort(-self.transitions, axis=-1, kind="stable")[..., : self.num_outcomes]
        odds, rewards = (np.take_along_axis(x, order, -1) for x in (self.transitions, self.rewards))
        return _Outcomes(
            order.astype(np.int32), odds.astype(np.float32), rewards.astype(np.float32)
        )

    def reset(self, key: Array) -> TimeStep:
        state = jax.random.categorical(key, jnp.log(self.start)).astype(jnp.int32)
        return self.at(state)._replace(first=jnp.bool_(True))

    def step(self, game: Array, key: Array, action: Array) -> TimeStep:
        outcome = jax.random.categorical(key, jnp.log(self.odds(game, action)))
        return self.resolve(game, key, action, outcome)

    def odds(self, game: Array, action: Array) -> Array:
        return jnp.asarray(self._outcomes.odds)[game, action]

    def resolve(self, game: Array, key: Array, action: Array, outcome: Array) -> TimeStep:
        step = self.at(jnp.asarray(self._outcomes.state)[game, action, outcome])
        return step._replace(reward=jnp.asarray(self._outcomes.reward)[game, action, outcome])

    def at(self, state: Array) -> TimeStep:
        """One state, or an array of them as a batch for `agent.decide`."""
        obs, legal, last = (
            jnp.asarray(x)[state] for x in (self.observations, self.legal, self.terminal)
        )
        zero, no = jnp.zeros(last.shape, jnp.float32), jnp.zeros_like(last)
        return TimeStep(obs, legal, zero, zero + ~last, no, last, jnp.asarray(state, jnp.int32))


def _shaped(name: str, array: np.ndarray, *shapes: tuple[int, ...]) -> np.ndarray:
    if array.shape not in shapes or not np.isfinite(array).all():
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise UsageError(f"{name} must be finite, with shape {wanted}. It has {list(array.shape)}.")
    return array


def _over_states(name: str, given: ArrayLike, states: int, lists: bool) -> np.ndarray:
    """A number for each state, from that or from a state's number, or from a list of them."""
    array = np.array(given)
    if array.ndim and not (lists and array.dtype != bool):
        return _shaped(name, array, (states,))
    if not np.isin(array, np.arange(states)).all() or len(np.unique(array)) < array.size:
        raise UsageError(f"{name} must name different states from 0 to {states - 1}, not {array}.")
    return np.isin(np.arange(states), array)


def _check_distributions(name: str, shares: np.ndarray) -> None:
    wrong = ~(np.isclose(shares.sum(-1), 1, atol=1e-5) & (shares >= 0).all(-1))
    if wrong.any():
        where = np.argwhere(wrong)[0].tolist() or ""
        raise UsageError(f"{name}{where} must be probabilities that sum to 1.")
