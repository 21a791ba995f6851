"""An envpool pool as an `Env` that compiled code can step."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import io_callback

from muzero_jax.core.types import Spec, TimeStep


def pool_spec(name: str) -> Spec:
    import envpool  # slow to import

    spec = envpool.make_spec(name)
    shape, action = spec.observation_spec().obs.shape, spec.action_spec()
    return Spec(shape, int(action.num_values), 1, spec.config.max_episode_steps)


class Pool:
    """Its state lives on the host: it cannot be forked, saved or restored.

    `reset` makes a new pool, since envpool takes its seeds only then. The `Env` state is which
    episodes have just ended.
    """

    def __init__(self, name: str, size: int) -> None:
        self.name, self.size, self.spec = name, size, pool_spec(name)
        self._pool: Any = None

    def reset(self, key: Array) -> tuple[Array, TimeStep]:
        # One seed would give environment i the stream `seed + i`, shared between nearby seeds.
        seeds = jax.random.randint(key, (self.size,), 0, 2**31 - 1, jnp.int32)
        obs = io_callback(
            self._open, self._shape(np.float32, *self.spec.observation_shape), seeds, ordered=True
        )
        no = jnp.zeros(self.size, bool)
        return no, self._time_step(obs, jnp.zeros(self.size, jnp.float32), no, no, first=~no)

    def step(self, state: Array, key: Array, action: Array) -> tuple[Array, TimeStep]:
        # One array comes back because each costs a transfer.
        width = int(np.prod(self.spec.observation_shape))
        packed = io_callback(self._step, self._shape(np.float32, width + 3), action, ordered=True)
        obs = packed[:, :width].reshape(self.size, *self.spec.observation_shape)
        reward, terminated, truncated = packed[:, width:].T
        step = self._time_step(obs, reward, terminated > 0, truncated > 0, first=state)
        return step.last, step

    def _open(self, seeds: Array) -> np.ndarray:
        import envpool

        seed = np.asarray(seeds).tolist()
        # These tasks step in microseconds, and one thread also keeps the rows in order.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # of bounds that we never read
            self._pool = envpool.make_gymnasium(
                self.name, num_envs=self.size, num_threads=1, seed=seed
            )
            return np.asarray(self._pool.reset()[0], np.float32)

    def _step(self, action: Array) -> np.ndarray:
        # envpool does not check actions. A failed search's -1 is reported through its NaN policy.
        in_range = np.clip(np.asarray(action), 0, self.spec.num_actions - 1)
        obs, *outcome, _ = self._pool.step(in_range)
        return np.column_stack([obs.reshape(self.size, -1), *outcome]).astype(np.float32)

    def _shape(self, dtype: Any, *shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((self.size, *shape), dtype)

    def _time_step(
        self, obs: Array, reward: Array, terminated: Array, truncated: Array, first: Array
    ) -> TimeStep:
        legal = jnp.ones((self.size, self.spec.num_actions), bool)
        discount = (~terminated).astype(jnp.float32)
        return TimeStep(obs, legal, reward, discount, first, terminated | truncated, None)
