"""Gymnasium's environments as a `Task`."""

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree, Spec
from muzero_jax.envs.config import Gymnasium, Own
from muzero_jax.envs.hosts.action_spaces import ActionCodec
from muzero_jax.envs.hosts.pool import Outcome
from muzero_jax.envs.task import Task

Factory = Callable[[], Any]
"""Makes a new Gymnasium environment at each call."""

Path = tuple[str | int, ...]


def gymnasium_task(config: Gymnasium) -> Task:
    return factory_task(registered(config.name), config)


def factory_task(make: Factory, config: Gymnasium | Own) -> Task:
    with contextlib.closing(make()) as env, contextlib.closing(make()) as another:
        if env.unwrapped is another.unwrapped:
            raise UsageError(
                "The function returns the same environment twice, but episodes are played side "
                "by side. Make a new environment inside it."
            )
        spec = spec_of(env, config.max_steps, config.bins)
        name = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
        encode, codec = (
            encoder(env.observation_space),
            ActionCodec.of(env.action_space, config.bins),
        )
        masked = _gives_masks(env)
    host = functools.partial(_Simulators, make, spec, codec)
    return Task(name, spec, host=host, masked=masked, encode=encode, codec=codec)


def registered(name: str) -> Factory:
    # Ids are read from run folders, and loading one must not run a module of its choice.
    if ":" in name:
        raise UsageError(
            f"The id {name!r} would make Gymnasium import a module. Import it in your script, and "
            "pass a function that makes the environment: `train(..., env=lambda: "
            "gymnasium.make(id))`."
        )

    def make() -> Any:
        import gymnasium

        try:
            return gymnasium.make(name, disable_env_checker=True)
        except (gymnasium.error.Error, ImportError) as error:
            raise UsageError(f"Gymnasium cannot make {name!r}. {error}") from error

    return make


def spec_of(env: Any, max_steps: int, bins: int) -> Spec:
    from gymnasium import Wrapper, spaces, wrappers

    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), spaces.Space):
            raise UsageError(f"The environment needs `self.{name}`, one of `gymnasium.spaces`.")
    codec = ActionCodec.of(env.action_space, bins)
    observation = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype),
        encoder(env.observation_space)(env.observation_space.sample()),
    )
    # `env.spec` knows the limit only if the environment is registered.
    layer = env
    while isinstance(layer, Wrapper):
        if isinstance(layer, wrappers.TimeLimit):
            max_steps = min(max_steps, layer._max_episode_steps)
        layer = layer.env
    return Spec(observation, int(codec.sizes.sum()), 1, max_steps, factors=codec.factors)


def leaf_spaces(space: Any, path: Path = ()) -> dict[Path, Any]:
    """The spaces inside `Dict`s and `Tuple`s, by the keys that lead to them."""
    from gymnasium import spaces

    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete):
        return {path: space}
    if not isinstance(space, spaces.Dict | spaces.Tuple) or not space.spaces:
        raise UsageError(
            f"Observations cannot be {space}. Use `Box`, `Discrete`, `MultiBinary` or "
            "`MultiDiscrete`, or a `Dict` or `Tuple` of them."
        )
    parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return {p: leaf for key, part in parts for p, leaf in leaf_spaces(part, (*path, key)).items()}


def part_at(obs: Any, path: Path) -> Any:
    for key in path:
        obs = obs[key]
    return obs


def encoder(space: Any) -> Callable[[Any], PyTree]:
    """Turns an observation into an array, or a flat dictionary with keys such as "arm.angle"."""
    encoders = {path: _leaf_encoder(leaf) for path, leaf in leaf_spaces(space).items()}
    if () in encoders:
        return encoders[()]
    paths = {".".join(map(str, path)): path for path in encoders}
    if len(paths) < len(encoders):
        raise UsageError("Two parts of the observation share a name. Use keys without dots.")
    return lambda obs: {name: encoders[path](part_at(obs, path)) for name, path in paths.items()}


def _leaf_encoder(space: Any) -> Callable[[Any], np.ndarray]:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return lambda x: np.asarray(spaces.flatten(space, np.asarray(x, space.dtype)), bool)
    dtype = np.dtype(bool) if isinstance(space, spaces.MultiBinary) else space.dtype
    if dtype not in (np.uint8, bool):
        dtype = np.dtype(np.float32)
    return lambda x: np.array(x, dtype, ndmin=1)


def action_mask(env: Any, obs: Any, info: dict[str, Any]) -> Any:
    """The mask that the environment gives, with one factor's after another's, or None."""
    if "action_mask" in info:
        mask = info["action_mask"]
    elif env.has_wrapper_attr("action_masks"):
        mask = env.get_wrapper_attr("action_masks")()
    else:
        mask = obs.get("action_mask") if isinstance(obs, dict) else None
    return np.hstack(mask) if isinstance(mask, tuple) else mask


def _gives_masks(env: Any) -> bool:
    try:
        return action_mask(env, *env.reset(seed=0)) is not None
    except Exception:  # `check_env` says what is wrong, and meanwhile a mask is the safe side
        return True


class _Simulators:
    def __init__(
        self, make: Factory, spec: Spec, codec: ActionCodec, seeds: list[int], render: bool = False
    ) -> None:
        from gymnasium import vector

        def adapted() -> Any:
            env = make()
            if render and "rgb_array" in env.metadata.get("render_modes", ()):
                env.unwrapped.render_mode = "rgb_array"  # a user's function takes no arguments
            return _adapt(env, spec, codec)

        self._seeds: list[Any] = seeds
        self._envs = vector.SyncVectorEnv(
            [adapted] * len(seeds),
            autoreset_mode=vector.AutoresetMode.NEXT_STEP,
        )
        weakref.finalize(self, self._envs.close)

    def render(self) -> np.ndarray:
        if self._envs.envs[0].render_mode != "rgb_array":
            raise UsageError("The environment cannot be drawn: it has no 'rgb_array' render mode.")
        return np.stack(self._envs.render())

    def reset(self) -> Outcome:
        seen: Any = self._envs.reset(seed=self._seeds)[0]
        return Outcome.start(*seen)

    def step(self, action: np.ndarray) -> Outcome:
        result: Any = self._envs.step(action)
        (obs, legal), reward, terminated, truncated, _ = result
        return Outcome(obs, legal, reward, ~terminated, terminated | truncated)


def _adapt(env: Any, spec: Spec, codec: ActionCodec) -> Any:
    """Observes `(obs, legal)`. `info` is dropped, as a vector env fails on some that differ."""
    from gymnasium import Wrapper, spaces, wrappers

    encode = encoder(env.observation_space)
    anything = np.ones(spec.num_actions, bool)

    def observe(obs: Any, mask: Any) -> tuple[PyTree, np.ndarray]:
        return encode(obs), anything if mask is None else np.asarray(mask, bool)

    class Adapter(Wrapper):
        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            obs, info = env.reset(seed=seed)
            return observe(obs, action_mask(env, obs, info)), {}

        def step(self, action: Any) -> Any:
            obs, reward, terminated, truncated, info = env.step(codec.native(action))
            mask = None if terminated else action_mask(env, obs, info)
            # A cut-off episode keeps its mask, for the search that values its last position.
            if truncated and not np.any(mask):
                mask = None
            return observe(obs, mask), reward, terminated, truncated, {}

    # The vector env reads only shapes and dtypes from these, so the bounds mean nothing.
    boxes = jax.tree.map(lambda x: spaces.Box(0, 1, x.shape, x.dtype), spec.observation)
    adapter = Adapter(env)
    adapter.observation_space = spaces.Tuple(
        [
            spaces.Dict(boxes) if isinstance(boxes, dict) else boxes,
            spaces.MultiBinary(spec.num_actions),
        ]
    )
    adapter.action_space = spaces.Box(0, spec.num_actions, spec.action_shape, np.int32)
    return wrappers.TimeLimit(adapter, spec.max_steps)
