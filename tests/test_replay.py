import jax
import jax.numpy as jnp
import numpy as np

from muzero_jax.core.types import Step
from muzero_jax.replay.ring import Ring

KEY = jax.random.key(0)
add = jax.jit(Ring.add, donate_argnums=0)


def counter(start, count):
    """Two environments, with the step's number (plus 1000 in the second) in every field."""
    time = start + jnp.arange(count)[None] + jnp.array([[0], [1000]])
    return Step(**{name: time < 0 if name == "last" else time for name in Step._fields})


def filled(chunks, capacity=20):
    ring = Ring.empty(jax.tree.map(lambda x: x[:, 0], counter(0, 1)), capacity)
    ring = jax.tree.map(jnp.copy, ring)
    for chunk in range(chunks):
        ring = add(ring, counter(9 * chunk, 9))
    return ring


def sample(ring, **window):
    return jax.device_get(
        jax.jit(lambda: ring.sample(KEY, 2048, dict.fromkeys(Step._fields, 5) | window))()
    )


def test_windows_never_join_new_rows_to_old():
    rows = sample(filled(8))
    going = ~rows.last[:, :-1]
    assert (np.diff(rows.obs)[going] == 1).all()
    assert (rows.obs[rows.last] % 1000 == 71).all()
    assert set(rows.obs[:, 0]) == {env + time for env in (0, 1000) for time in range(52, 71)}


def test_unwritten_rows_are_not_drawn_and_fields_stay_aligned():
    rows = sample(filled(2), obs=1, policy=6, reward=5)
    assert set(rows.obs[:, 0] % 1000) == set(range(17))
    at_six = np.flatnonzero(rows.obs[:, 0] == 6)[0]
    assert rows.policy[at_six].tolist() == [6, 7, 8, 9, 10, 11]
    assert rows.reward[at_six].tolist() == [6, 7, 8, 9, 10]


def test_a_cut_ends_the_episodes_at_the_newest_row():
    rows = sample(add(filled(1).cut(), counter(500, 9)))
    assert set(rows.obs[rows.last] % 1000) == {8, 508}


def test_adding_is_in_place():
    ring = filled(3)
    address = ring.rows.obs.unsafe_buffer_pointer()
    for chunk in range(25):
        ring = add(ring, counter(chunk, 9))
    assert ring.rows.obs.unsafe_buffer_pointer() == address
