import dataclasses
import itertools
import sys

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from jax import ShapeDtypeStruct as Shape

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Spec, TimeStep
from muzero_jax.envs.check import check_env
from muzero_jax.envs.config import Gymnasium, Own
from muzero_jax.envs.hosts.atari_scores import ATARI_100K, BASELINES, human_normalised
from muzero_jax.envs.hosts.gymnasium import gymnasium_task
from muzero_jax.envs.own import own_task


def play(task, actions, size=1):
    """The rows after a reset and after each action, as `[time, size]` arrays."""
    env, key = task.env(size), jax.random.key(0)

    @jax.jit
    def run():
        state, start = env.reset(key)
        moves = jnp.tile(jnp.array(actions)[:, None], size)
        _, rest = jax.lax.scan(lambda state, move: env.step(state, key, move), state, moves)
        return jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), start, rest)

    return jax.device_get(run())


def column(rows):
    return rows[:, 0].tolist()


class Counter(gym.Env):
    """Counts to three, and pays the action."""

    observation_space = spaces.Box(0, 3, (1,), np.float64)
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), self.info()

    def step(self, action):
        self.count += 1
        return self.observe(), action, self.count == 3, False, self.info()

    def observe(self):
        return np.array([self.count], float)

    def info(self):
        return {}


def counter(**members):
    return type("Counter", (Counter,), members)


@dataclasses.dataclass
class Walk:
    """Counts to three in Python's own numbers. Each dictionary overrides fields of a row."""

    at_reset: dict = dataclasses.field(default_factory=dict)
    at_step: dict = dataclasses.field(default_factory=dict)
    spec: Spec = Spec(Shape((2, 2, 1), np.float32), 2, 1, 10)

    def reset(self, key):
        row = TimeStep(jnp.zeros((2, 2, 1)), jnp.ones(2, bool), 0, 1, True, False, 0)
        return row._replace(**{k: v(key) if callable(v) else v for k, v in self.at_reset.items()})

    def step(self, game, key, action):
        count = game + 1
        obs, over = jnp.full((2, 2, 1), count, jnp.float32), count == 3
        row = TimeStep(obs, jnp.array([True, True]) & ~over, action, 1 - over, False, over, count)
        return row._replace(**{k: v(key) if callable(v) else v for k, v in self.at_step.items()})


def walk_with(**fields):
    return Walk(spec=dataclasses.replace(Walk.spec, **fields))


def test_atari_scores():
    assert (len(BASELINES), len(ATARI_100K)) == (57, 26)
    # The means that the EfficientZero paper reports.
    scores = [[human_normalised(s, BASELINES[g]) for s in both] for g, both in ATARI_100K.items()]
    assert np.mean(scores, axis=0) == pytest.approx([0.562, 1.943], abs=1e-3)


@pytest.mark.parametrize("env", [Counter, Walk()], ids=["gymnasium", "jax"])
def test_an_episode_ends_on_a_row_of_its_own(env):
    task = own_task(env, Own())
    rows = play(task, [1, 0, 1, 1, 1])
    paid = [0, 0, -1, 0, 0, 0] if env is Counter else [0, 1, 0, 1, 0, 1]
    assert task.name in ("Counter", "Walk")
    assert check_env(env).observation == task.spec.observation
    assert column(rows.obs.reshape(6, -1)) == [0, 1, 2, 3, 0, 1]
    assert column(rows.reward) == paid
    assert column(rows.discount) == [1, 1, 1, 0, 1, 1]
    assert column(rows.first) == [1, 0, 0, 0, 1, 0]
    assert column(rows.last) == [0, 0, 0, 1, 0, 0]
    assert rows.legal.all()
    assert rows.obs.dtype == rows.reward.dtype == rows.discount.dtype == np.float32


@pytest.mark.parametrize(
    ("env", "max_steps"),
    [
        (lambda: gym.wrappers.TimeLimit(Counter(), 2), 9),
        (lambda: gym.wrappers.TimeLimit(Counter(), 9), 2),
        (Walk, 2),
    ],
)
def test_the_shorter_limit_cuts_off_without_terminating(env, max_steps):
    task = own_task(env, Own(max_steps))
    rows = play(task, [0] * 5)
    assert task.spec.max_steps == 2
    assert column(rows.last) == [0, 0, 1, 0, 0, 1]
    assert column(rows.discount) == [1] * 6


def test_a_registered_id_plays_as_in_gymnasium_with_a_seed_each():
    task = gymnasium_task(Gymnasium("CartPole-v1"))
    assert (task.name, task.spec.max_steps, task.spec.num_actions) == ("CartPole-v1", 500, 2)
    pool = task.host([5, 7])
    pool.reset()
    env = gym.make("CartPole-v1")
    env.reset(seed=7)
    assert pool.step(np.array([0, 1])).obs[1].tolist() == env.step(1)[0].tolist()
    rows = play(task, [0], size=2)
    assert (rows.obs[0, 0] != rows.obs[0, 1]).all()
    assert check_env("CartPole-v1").observation == Shape((4,), np.float32)


def test_nested_observations_become_a_flat_dictionary():
    space = spaces.Dict(
        image=spaces.Box(0, 255, (1, 2, 1), np.uint8),
        arm=spaces.Dict(angle=spaces.Box(0, 1, (), np.float64), grip=spaces.MultiBinary(2)),
        dice=spaces.Tuple([spaces.Discrete(3, start=1), spaces.MultiDiscrete([2, 3])]),
    )
    obs = {"image": [[[7], [255]]], "arm": {"angle": 0.5, "grip": [0, 1]}, "dice": (2, [1, 0])}
    env = counter(observation_space=space, observe=lambda self: obs)
    check_env(env)
    rows = play(own_task(env, Own()), [0])
    assert {name: (x.dtype.name, x[1, 0].tolist()) for name, x in rows.obs.items()} == {
        "image": ("uint8", [[[7], [255]]]),
        "arm.angle": ("float32", [0.5]),
        "arm.grip": ("bool", [0, 1]),
        "dice.0": ("bool", [0, 1, 0]),
        "dice.1": ("bool", [0, 1, 1, 0, 0]),
    }


def mask(self):
    return (np.arange(3) == self.count).astype(np.int8)


@pytest.mark.parametrize(
    "env",
    [
        counter(info=lambda self: {"action_mask": mask(self)}),
        counter(action_masks=mask),
        counter(
            observation_space=spaces.Dict(action_mask=spaces.MultiBinary(3)),
            observe=lambda self: {"action_mask": mask(self)},
        ),
    ],
    ids=["info", "method", "observation"],
)
def test_action_masks(env):
    check_env(env)
    rows = play(own_task(lambda: gym.Wrapper(env()), Own()), [0, 1, 2, 0])
    assert column(rows.legal) == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1], [1, 0, 0]]


def test_a_cut_off_episode_keeps_its_mask():
    rows = play(own_task(counter(action_masks=mask), Own(1)), [0])
    assert (column(rows.last), column(rows.legal)) == ([0, 1], [[1, 0, 0], [0, 1, 0]])


def test_a_pgx_class():
    from pgx.tic_tac_toe import TicTacToe

    task = own_task(TicTacToe, Own())
    rows = play(task, [0, 3, 1, 4, 2])
    assert (task.name, task.spec.num_players, task.uncertain) == ("tic_tac_toe", 2, False)
    assert column(rows.reward) == [0, 0, 0, 0, 0, 1]
    assert column(rows.discount) == [1, -1, -1, -1, -1, 0]
    assert check_env(TicTacToe()).num_actions == 9


def test_chance_in_a_step_makes_a_game_uncertain():
    assert own_task(Walk(at_step={"reward": jax.random.bernoulli}), Own()).uncertain
    assert not own_task(Walk(at_reset={"reward": jax.random.bernoulli}), Own()).uncertain


def test_an_id_never_imports_a_module(tmp_path, monkeypatch):
    (tmp_path / "named_by_an_id.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UsageError, match="pass a function"):
        gymnasium_task(Gymnasium("named_by_an_id:CartPole-v1"))
    assert "named_by_an_id" not in sys.modules


def test_a_missing_extra_is_named(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Extra-v0", "absent_extra:Env")
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with pytest.raises(UsageError, match="No module named 'absent_extra'"):
        gymnasium_task(Gymnasium(spec.id))


@pytest.mark.parametrize(("env", "message"), [("CartPole-v1", "name"), (Counter(), "its class")])
def test_names_and_gymnasium_instances_are_refused(env, message):
    with pytest.raises(UsageError, match=message):
        own_task(env, Own())


SHARED, TICKS = Counter(), itertools.count()
OLD_STEP = counter(step=lambda self, action: (self.observe(), 0, False, {}))
FAULTS = [
    ("Did you mean: `CartPole`", "CartPol-v1"),
    ("Actions cannot be Text", counter(action_space=spaces.Text(3))),
    ("int has no `spec` or `reset` or `step`", 3),
    ("same environment twice", lambda: SHARED),
    ("cannot be Text", counter(observation_space=spaces.Text(3))),
    ("Gym's old `done`", OLD_STEP),
    ("Gym's old `done`", lambda: gym.wrappers.TimeLimit(OLD_STEP(), 5)),
    ("takes no seed", counter(reset=lambda self: None)),
    (r"`\(observation, info\)`", counter(reset=lambda self, seed: np.zeros(1))),
    ("same seed", counter(observe=lambda self: np.random.rand(1))),
    (r"is float64\[2\]", counter(observe=lambda self: np.zeros(2))),
    ("`reset` holds NaN", counter(observe=lambda self: np.full(1, np.nan))),
    ("reward .* NaN", counter(step=lambda self, action: ([0], np.inf, False, False, {}))),
    ("is missing", counter(observation_space=spaces.Dict(a=spaces.Discrete(2)))),
    ("holds values", counter(observation_space=spaces.Discrete(2), observe=lambda s: s.count)),
    ("each of the 3", counter(action_masks=lambda self: [1, 1])),
    ("each of the 3", counter(action_masks=lambda self: [0, 1, 2])),
    ("no action is legal", counter(action_masks=lambda self: [0, 0, 0])),
    ("sometimes missing", counter(info=lambda s: {"action_mask": mask(s)} if s.count else {})),
    ("3 players", walk_with(num_players=3)),
    ("positive integer", walk_with(max_steps=None)),
    ("must be a `jax.ShapeDtypeStruct", walk_with(observation=(2, 2, 1))),
    (r"spec says uint8\[2, 2, 1\]", walk_with(observation=Shape((2, 2, 1), np.uint8))),
    ("2 legal actions", walk_with(max_legal=1)),
    ("not so after `step`", walk_with(scalar_planes=())),
    ("must number planes", walk_with(scalar_planes=(1,))),
    ("observation's board", walk_with(action_grid=np.zeros((1, 2, 1), int))),
    ("at most once", walk_with(action_grid=np.zeros((2, 2, 1), int))),
    ("first=True", Walk(at_reset={"first": False})),
    ("last=False", Walk(at_reset={"last": True})),
    ("discount=1", Walk(at_reset={"discount": 0})),
    ("`reset` is not pure", Walk(at_reset={"game": lambda key: next(TICKS)})),
    ("`step` is not pure", Walk(at_step={"reward": lambda key: np.random.rand()})),
    ("failed under `jax.jit`", Walk(at_step={"reward": lambda k: int(jax.random.bits(k))})),
    (r"`game` from `step` is float32\[\]", Walk(at_step={"game": 0.5})),
    (r"`legal` from `step` is int32\[2\]", Walk(at_step={"legal": np.ones(2, np.int32)})),
    ("must be a scalar", Walk(at_step={"reward": np.zeros(2)})),
    ("observation .* NaN", Walk(at_step={"obs": np.full((2, 2, 1), np.nan, np.float32)})),
    ("no action is legal", Walk(at_step={"legal": np.zeros(2, bool)})),
    ("is 0.99", Walk(at_step={"discount": 0.99})),
    ("has one player", Walk(at_step={"discount": -1})),
]


@pytest.mark.parametrize(("message", "env"), FAULTS, ids=[message for message, _ in FAULTS])
def test_check_env_explains(message, env):
    with pytest.raises(UsageError, match=message):
        check_env(env)


@pytest.mark.parametrize(
    "env", [counter(step=lambda self, action: 1 / 0), Walk(at_step={"reward": lambda key: 1 / 0})]
)
def test_check_env_keeps_the_users_exception(env):
    with pytest.raises(UsageError, match="`step` raised ZeroDivisionError") as caught:
        check_env(env)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
