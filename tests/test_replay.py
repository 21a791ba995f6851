import jax
import jax.numpy as jnp
import numpy as np
import pytest

from muzero_jax.acting.actor import Actor
from muzero_jax.acting.config import SelfPlay
from muzero_jax.core.types import Decision, Spec, Step, TimeStep
from muzero_jax.envs.task import Task
from muzero_jax.replay.config import Memory
from muzero_jax.replay.packing import Packing
from muzero_jax.replay.priorities import draw
from muzero_jax.replay.ring import Drawn, Replay
from muzero_jax.training.hardware.memory import size_of

KEY = jax.random.key(0)
NUMBER = Spec(jax.ShapeDtypeStruct((), jnp.int32), 1, 1, 100)
WINDOW = dict.fromkeys(Step._fields, 5)


def counter(start, count):
    """Two environments, with the step's number (plus 1000 in the second) in every field."""
    time = start + np.arange(count, dtype=np.int32)[None] + np.array([[0], [1000]], np.int32)
    real = time.astype(np.float32)
    return Step(time, time[..., None] >= 0, time < 0, time, real[..., None], real, real, real)


def filled(chunks, history=1, **memory):
    replay = Replay(Memory(steps=20, **memory), NUMBER, 2, history)
    ring, add = jax.jit(replay.empty)(), jax.jit(replay.add)
    for chunk in range(chunks):
        ring = add(ring, counter(9 * chunk, 9))
    return replay, ring


def sample(replay, ring, newest=None, **window):
    def run(ring):
        return replay.read(
            ring, replay.together([replay.draw(ring, KEY, 4096, 0.5, newest)]), WINDOW | window
        )

    return jax.device_get(jax.jit(run)(ring))


@pytest.mark.parametrize("memory", [{}, {"location": "host"}, {"priority": 1.0}])
def test_windows_never_join_new_rows_to_old(memory):
    rows, age, _ = sample(*filled(8, **memory))
    going = ~rows.last[:, :-1]
    assert (np.diff(rows.obs)[going] == 1).all()
    assert (rows.obs[rows.last] % 1000 == 71).all()
    assert set(rows.obs[:, 0]) == {env + time for env in (0, 1000) for time in range(52, 71)}
    np.testing.assert_array_equal(age, 2 * (71 - rows.obs[:, 0] % 1000))


@pytest.mark.parametrize("priority", [0.0, 1.0])
def test_unwritten_rows_are_not_drawn_and_fields_stay_aligned(priority):
    replay, ring = filled(2, priority=priority)
    rows = sample(replay, ring, obs=1, policy=6, reward=5).rows
    assert set(rows.obs[:, 0] % 1000) == set(range(17))
    at_six = np.flatnonzero(rows.obs[:, 0] == 6)[0]
    assert rows.policy[at_six, :, 0].tolist() == [6, 7, 8, 9, 10, 11]
    assert rows.reward[at_six].tolist() == [6, 7, 8, 9, 10]
    assert set(sample(replay, ring, newest=6).rows.obs[:, 0] % 1000) == {14, 15, 16}


@pytest.mark.parametrize("location", ["device", "host"])
def test_a_cut_ends_the_episodes_at_the_newest_row(location):
    replay, ring = filled(1, location=location)
    ring = jax.jit(lambda ring: replay.add(replay.cut(ring), counter(500, 9)))(ring)
    rows = sample(replay, ring).rows
    assert set(rows.obs[rows.last] % 1000) == {8, 508}


def test_priorities_set_the_odds_and_the_weights():
    replay, ring = filled(1, priority=0.5, correction=(0.0, 1.0))
    env, age = np.divmod(np.arange(18), 9)
    error = np.zeros(18, np.float32)
    error[[1, 2]] = 6.25 / 9, 6.25
    ring = jax.jit(replay.reprioritise)(ring, Drawn(env, age, None), error)
    rows, _, weight = sample(replay, ring)
    assert np.mean(rows.obs[:, 0] == 7) == pytest.approx(0.25, abs=0.02)
    assert np.mean(rows.obs[:, 0] == 6) == pytest.approx(0.75, abs=0.02)
    ratio = weight[rows.obs[:, 0] == 6][0] / weight[rows.obs[:, 0] == 7][0]
    assert (ratio, weight.max()) == pytest.approx((3**-0.5, 1))
    added = jax.jit(replay.add)(ring, counter(9, 9))
    np.testing.assert_allclose(added.priority[9:18], 2.5, rtol=1e-6)


def test_small_weights_keep_their_share_among_millions():
    weights = np.zeros(4_000_000, np.float32)
    weights[:2_000_000], weights[-2::-2][:1_000_000] = 1e-3, 2e-3
    drawn = np.asarray(jax.jit(draw, static_argnums=2)(KEY, weights, 4000))
    assert weights[drawn].min() > 0
    assert np.mean(drawn < 2_000_000) == pytest.approx(0.5, abs=0.03)


def test_the_oldest_rows_are_not_drawn_without_their_history():
    frames = sample(*filled(8, history=4), obs=1).rows.obs.frames[:, 0]
    assert (np.diff(frames) == 1).all()
    assert set(frames[:, -1] % 1000) == set(range(56, 71))


class Uneven:
    """Episodes of one to six steps, with a random number to see at each."""

    spec = Spec({"seen": jax.ShapeDtypeStruct((2,), jnp.uint8)}, 5, 1, 6)

    def reset(self, key):
        return self.step(None, key, 0)._replace(first=jnp.bool_(True), last=jnp.bool_(False))

    def step(self, game, key, action):
        seen = jax.random.randint(key, (2,), 1, 255).astype(jnp.uint8)
        one, no = jnp.float32(1), jnp.bool_(False)
        return TimeStep({"seen": seen}, jnp.ones(5, bool), one, one, no, seen[0] < 70, one)


def test_replay_rebuilds_the_histories_that_the_player_saw():
    def digest(history):  # exact in float32
        numbers = jnp.concatenate([history.frames["seen"], history.actions[..., None]], -1)
        return jnp.sum(numbers * jnp.arange(1.0, 10).reshape(3, 3) ** 2, (-1, -2))

    class Digesting:
        def act(self, params, key, step, explore):
            return Decision(jax.random.randint(key, (4,), 0, 5), step.legal * 0.2, digest(step.obs))

    env = Task("uneven", Uneven.spec, Uneven()).env(4, history=3)
    actor = Actor(SelfPlay(steps=30), env, Digesting())
    replay = Replay(Memory(steps=40), Uneven.spec, 4, history=3)
    rows = jax.jit(lambda: actor.collect(None, actor.init(KEY), KEY, 0)[1])()
    assert rows.obs["seen"].shape == (4, 30, 2)
    rows = sample(replay, jax.jit(lambda: replay.add(replay.empty(), rows))(), obs=2).rows
    known = np.stack([np.ones_like(rows.last[:, 0]), ~rows.last[:, 1]], 1)
    np.testing.assert_array_equal(digest(rows.obs)[known], rows.value[:, :2][known])
    starts = rows.obs.actions[..., -1] == -1
    assert starts.any()
    assert not rows.obs.frames["seen"][starts][:, :2].any()


def test_rows_like_those_of_chess_pack_into_three_kilobytes_and_lose_nothing():
    shape = jax.ShapeDtypeStruct((8, 8, 119), jnp.float32)
    spec = Spec(shape, 4672, 2, 512, max_legal=218, scalar_planes=(113, 118))
    generator = np.random.default_rng(0)
    obs = (generator.random((2, 3, 8, 8, 119)) < 0.1).astype(np.float32)
    obs[..., 113], obs[..., 118] = generator.random((2, 3, 1, 1)), 0
    legal = generator.permuted(np.arange(4672) < np.array([[1, 30, 218]] * 2)[..., None], axis=-1)
    rows = {"obs": obs, "legal": legal, "policy": legal * generator.random(4672, np.float32)}
    packing = Packing(spec)
    unpacked = jax.jit(lambda rows: packing.unpack(packing.pack(rows)))(rows)
    jax.tree.map(np.testing.assert_array_equal, unpacked, rows)
    assert size_of(Replay(Memory(steps=1), spec, 1).shapes) < 3000


def test_frames_are_stored_once_and_written_in_place():
    spec = Spec(jax.ShapeDtypeStruct((96, 96, 1), jnp.uint8), 6, 1, 100)
    replay = Replay(Memory(steps=12_500, priority=0.6), spec, 8, history=4)
    ring = jax.eval_shape(replay.empty)
    assert 0.92e9 < size_of(ring) < 0.93e9

    def iterate(ring):
        rows = replay.read(ring, replay.draw(ring, KEY, 8, 0.0), WINDOW).rows
        return replay.add(ring, rows._replace(obs=rows.obs.frames[:, :, -1]))

    usage = jax.jit(iterate, donate_argnums=0).lower(ring).compile().memory_analysis()
    assert usage.alias_size_in_bytes >= size_of(ring)
    assert usage.temp_size_in_bytes < 0.01 * size_of(ring)
