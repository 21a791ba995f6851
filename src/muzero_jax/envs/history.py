"""An `Env` whose observations are another's latest few."""

import dataclasses

from jax import Array

from muzero_jax.core import history
from muzero_jax.core.types import Env, PyTree, Spec, TimeStep


@dataclasses.dataclass(frozen=True)
class WithHistory:
    env: Env
    length: int

    @property
    def spec(self) -> Spec:
        return history.remembering(self.env.spec, self.length)

    def reset(self, key: Array) -> tuple[PyTree, TimeStep]:
        state, step = self.env.reset(key)
        obs = history.start(step.obs, self.length, self.env.spec.action_shape)
        return (state, obs), step._replace(obs=obs)

    def step(self, state: PyTree, key: Array, action: Array) -> tuple[PyTree, TimeStep]:
        inner, obs = state
        inner, step = self.env.step(inner, key, action)
        obs = history.push(obs, step.obs, action, step.first)
        return (inner, obs), step._replace(obs=obs)

    def send(self, group: Array, action: Array) -> None:
        self.env.send(group, action)
