import dataclasses
import functools
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from muzero_jax.agents.imitation import Imitation, Outcomes
from muzero_jax.agents.reinforce import Reinforce
from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.core.types import Step
from muzero_jax.envs.boards.games import go_game
from muzero_jax.envs.fast_go import bits, board, patterns, planes, playouts, position
from muzero_jax.envs.fast_go.serial import game_by_game
from muzero_jax.records.record import Record

sys.path.insert(0, str(Path(__file__).parent.parent))
from experiments.alphago import dataset, folder, pipeline, players, seats
from experiments.alphago.parts import Parts
from experiments.alphago.planes import split
from experiments.alphago.settings import Pipeline

SIZE, POINTS, BATCH = 7, 49, 8  # two words, with the second's last row off the board
GRID, KEY = bits.Grid(SIZE), jax.random.key(0)
PARTS = Parts(Pipeline(size=SIZE, komi=0.0, width=2, layers=1))


# A plain reference, on a dictionary from points to 1 (the mover's) and -1.
def around(point):
    row, column = divmod(point, SIZE)
    near = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
    return [r * SIZE + c for r, c in near if 0 <= r < SIZE and 0 <= c < SIZE]


def chain_and_liberties(stones, point):
    chain = [point]
    for member in chain:
        chain += [x for x in around(member) if stones.get(x) == stones[point] and x not in chain]
    return chain, {x for member in chain for x in around(member) if x not in stones}


def played(stones, point, colour):
    """The new stones and the point of ko, or None for suicide."""
    after, taken = stones | {point: colour}, set()
    for x in around(point):
        if after.get(x) == -colour and not (found := chain_and_liberties(after, x))[1]:
            taken |= set(found[0])
    after = {x: stone for x, stone in after.items() if x not in taken}
    chain, free = chain_and_liberties(after, point)
    is_ko = len(taken) == len(chain) == len(free) == 1
    return (after, taken.pop() if is_ko else None) if free else None


def ladder_wins(stones, ko, prey, colour, depth=0):
    """The moves with which `colour` catches the prey, or saves it if it is its own."""
    if prey not in stones or depth > 60:
        return
    chain, moves = chain_and_liberties(stones, prey)
    if stones[prey] == colour:
        for x in {x for member in chain for x in around(member) if stones.get(x) == -colour}:
            if len(free := chain_and_liberties(stones, x)[1]) == 1:
                moves |= free
    elif len(moves) > 2:
        return
    for move in moves - {ko}:
        after = played(stones, move, colour)
        if after and next(ladder_wins(*after, prey, -colour, depth + 1), None) is None:
            yield move


def reference_planes(stones, ko, ages, black):
    found = np.zeros((POINTS, 49), bool)
    found[:, 3], found[:, 48] = True, black
    for point in range(POINTS):
        found[point, {1: 0, -1: 1, None: 2}[stones.get(point)]] = True
        if point in stones:
            free = len(chain_and_liberties(stones, point)[1])
            found[point, [3 + min(ages[point], 8), 11 + min(free, 8)]] = True
            if plane := {(-1, 2): 44, (1, 1): 45}.get((stones[point], free)):
                found[list(ladder_wins(stones, ko, point, 1)), plane] = True
        elif point != ko and (after := played(stones, point, 1)):
            chain, free = chain_and_liberties(after[0], point)
            found[point, 20 + min(len(stones) + 1 - len(after[0]), 7)] = True
            found[point, 27 + min(len(chain), 8)] = len(free) == 1
            found[point, 35 + min(len(free), 8)] = True
            diagonals = [x for x in range(POINTS) if len({*around(x)} & {*around(point)}) == 2]
            enemies = sum(stones.get(x) == -1 for x in diagonals)
            is_ringed = all(stones.get(x) == 1 for x in around(point))
            found[point, 46] = not (is_ringed and enemies <= (len(diagonals) == 4))
    return found


@jax.jit
def lockstep(slow, fast, action):
    move = functools.partial(jax.vmap, in_axes=(0, None, 0))
    slow = move(go_game(SIZE, 0.0).step)(slow.game, KEY, action)

    @game_by_game
    def convert(state, obs, legal):
        return position.from_state(GRID, state), position.from_observation(GRID, obs, legal)

    return slow, fast_step(fast.game, action), jax.vmap(convert)(slow.game, slow.obs, slow.legal)


@jax.jit
def fast_step(positions, action):
    return jax.vmap(PARTS.game.step, (0, None, 0))(positions, KEY, action)


@functools.cache
def random_games():
    """For each move of a batch of games: who still plays, the action, and what `lockstep` gave."""
    slow = jax.jit(jax.vmap(go_game(SIZE, 0.0).reset))(jax.random.split(KEY, BATCH))
    empty = jax.tree.map(lambda x: np.stack([x] * BATCH), position.opening(GRID, 0.0))
    fast, alive, generator = (
        slow._replace(game=empty),
        np.ones(BATCH, bool),
        np.random.default_rng(0),
    )
    moves = []
    while alive.any():
        # Few passes, and many moves beside stones, which make kos and ladders.
        draws = generator.random((BATCH, POINTS + 1))
        if moves:
            tight = fast.obs[..., 21] | fast.obs[..., 36:38].any(-1)
            draws[:, :-1] += 0.05 + 0.1 * tight.reshape(BATCH, -1)
        action = np.where(slow.legal, draws, -1).argmax(-1).astype(np.int32)
        slow, fast, converted = jax.device_get(lockstep(slow, fast._replace(obs=None), action))
        moves.append((alive, action, slow, fast, converted))
        alive = alive & ~slow.last
    return moves


def test_bitboards_play_and_score_as_our_go():
    rewards, kos = [], 0
    for alive, _, slow, fast, (from_state, from_row) in random_games():
        for name in ("reward", "discount", "last"):
            assert np.array_equal(getattr(slow, name)[alive], getattr(fast, name)[alive])
        on = alive & ~slow.last
        assert np.array_equal(slow.obs[on, ..., :2], fast.obs[on, ..., :2])
        assert np.array_equal(slow.legal[on], fast.legal[on])
        for made, converted in zip(fast.game.board, from_state.board, strict=True):
            assert np.array_equal(made[on], converted[on])
        assert np.array_equal(from_row.board.two_liberties[on], fast.game.board.two_liberties[on])
        assert np.array_equal(from_row.moves[on], fast.game.moves[on] % 2)
        for converted in (from_state, from_row):
            assert np.array_equal(converted.recent[on], fast.game.recent[on])
        rewards += slow.reward[alive & slow.last].tolist()
        kos += fast.game.board.ko[on].any(-1).sum()
    assert kos > 2
    assert {-1, 1} <= set(rewards)


def test_planes_match_a_plain_reference_through_random_games():
    seen = np.zeros(49, bool)
    for lane in range(4):
        stones, placed = {}, {}
        for time, (_, action, slow, fast, _) in enumerate(random_games()):
            if slow.last[lane]:
                break
            move, ko = int(action[lane]), None
            if move < POINTS:
                (stones, ko), placed[move] = played(stones, move, 1), time
            stones = {point: -stone for point, stone in stones.items()}
            ages = {point: time + 1 - placed[point] for point in stones}
            expected = reference_planes(stones, ko, ages, black=time % 2 == 1)
            assert np.argwhere(fast.obs[lane].reshape(POINTS, -1) != expected).tolist() == []
            seen |= expected.any(0)
    assert seen[[*range(23), *range(28, 33), *range(35, 47)]].all()


@jax.jit
def _arranged(own, other):
    arranged = board.arrange(GRID, GRID.pack(own), GRID.pack(other), jnp.zeros(2, jnp.uint32))
    return position.opening(GRID, 0.0)._replace(board=arranged)


def diagram(text, **fields):
    """A batch of one position, in which X is Black and to move."""
    cells = np.array(list("".join(text.split())))
    found = _arranged(cells == "X", cells == "O")._replace(**fields)
    return jax.tree.map(lambda x: np.stack([np.asarray(x, jnp.result_type(x))] * BATCH), found)


def after_a_pass(text):
    """The planes for O."""
    return np.asarray(fast_step(diagram(text), np.full(BATCH, POINTS, np.int32)).obs[0])


@pytest.mark.parametrize(
    ("text", "plane", "points"),
    [
        (".O..... OXO.... ..O.... ....... ....... ....... .......", "ladder_capture", []),
        ("....... ..O.... .OX.... .O..... ....... ....... .......", "ladder_capture", [17]),
        ("....... ..O.... .OX.... .O..... ....... ....XX. .......", "ladder_capture", []),
        ("....... ..X.... .XOX... .X..... ....... ....... .......", "ladder_escape", []),
        ("....... ..X.... .XOX... .X..... ....... ....OO. .......", "ladder_escape", [23]),
        ("...O... ..XO... .XOXO.. .X..... ....... ....... .......", "ladder_escape", [23, 24]),
    ],
)
def test_ladders_in_known_positions(text, plane, points):
    assert np.flatnonzero(after_a_pass(text)[..., planes.FIRST_PLANE[plane]]).tolist() == points


def test_a_real_eye_is_not_sensible_and_a_false_one_is():
    found = after_a_pass(".O..O.O OO..XOO ....... ....... ....... ....... .......")
    assert found[0, [0, 5], planes.FIRST_PLANE["sensible"]].tolist() == [False, True]


@pytest.mark.parametrize("size", [9, 19])
def test_sets_of_points_on_other_boards(size):
    grid, flags = bits.Grid(size), np.random.default_rng(0).random((size, size)) < 0.1

    @jax.jit
    def check(flags):
        packed = grid.pack(flags)
        members = jax.vmap(lambda n: grid.action(bits.nth(packed, n)))(np.arange(size * size))
        return grid.unpack(grid.beside(packed)), members

    beside, members = jax.device_get(check(flags.ravel()))
    wide = np.pad(flags, 1)
    near = wide[2:, 1:-1] | wide[:-2, 1:-1] | wide[1:-1, 2:] | wide[1:-1, :-2]
    assert np.array_equal(beside, near.ravel())
    assert sorted(members[: flags.sum()]) == np.flatnonzero(flags).tolist()
    assert (members[flags.sum() :] == size * size).all()


def test_playouts_keep_eyes_and_respect_komi_and_a_pass():
    # X has only its eyes left, and 21 points. O has 28 once it has taken the dead stone.
    text = ".X.XXXX XXXXXXX XXXXXXX OOOOOOO OOOOOOO .O.OOOO OOOOOX."

    @jax.jit
    def outcomes(positions):
        play = functools.partial(playouts.play_out, GRID, playouts.uniform_move)
        return jax.vmap(game_by_game(play))(positions, np.arange(BATCH, dtype=np.uint32))

    def results(komi, passes):
        return set(outcomes(diagram(text, komi=np.float32(komi), passes=np.int32(passes))).tolist())

    assert [results(komi, 0) for komi in (-7.5, -7, -6.5)] == [{1}, {0}, {-1}]
    assert results(-4, 1) == {0}  # X's pass ends the game with the dead stone on the board


def test_the_rollout_policy_samples_the_softmax_that_is_trained():
    generator = np.random.default_rng(0)
    weights = {name: generator.normal(0, 0.7, n).astype("f") for name, n in patterns.TABLES.items()}
    step = jax.tree.map(lambda x: x[0], random_games()[20][3])

    @jax.jit
    def both(weights, step, noises):
        moves = jax.vmap(lambda x: patterns.pattern_move(weights, GRID, step.game, x))(noises)
        logits = PARTS.rollout.outputs({"params": weights}, step.obs[None])[0]
        return jax.vmap(GRID.action)(moves), jax.nn.softmax(logits)

    actions, policy = both(weights, step, generator.integers(2**32, size=8000, dtype=np.uint32))
    assert policy.max() > 0.1
    np.testing.assert_allclose(np.bincount(actions, minlength=50) / 8000, policy, atol=0.015)


def test_search_takes_a_win_by_passing_and_otherwise_plays_on():
    # X passes. O then wins only by passing too, or only by first taking a dead stone.
    doomed = diagram(".X.XXXX XXXXXXX XXXX.O. OOOOXXX OOOOOOO OOOOOOO .O.OOOO", komi=np.float32(-3))
    behind = diagram(".O.OOX. OOOOOOO OOOOOOO OOOOOOO XXXXXXX XXXXXXX .X.XXXX", komi=np.float32(-6))
    both = jax.tree.map(lambda *x: np.concatenate(x)[::2], doomed, behind)
    step = fast_step(both, np.full(BATCH, POINTS, np.int32))
    agents = {"supervised": PARTS.policy, "rollout": PARTS.rollout, "value": PARTS.value}
    shapes = {name: jax.eval_shape(agent.init, KEY) for name, agent in agents.items()}
    params = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    decision = jax.jit(players.Searcher(PARTS, 16, 0.5).act)(params, KEY, step, None)
    assert decision.action.tolist() == [POINTS] * 4 + [6] * 4


class Table(nn.Module):
    @nn.compact
    def __call__(self, obs):
        return obs @ self.params["table"]

    @property
    def params(self):
        return self.variables["params"]


def test_losses_and_the_reinforce_gradient():
    legal, last = np.array([[1, 1, 0]] * 3, bool), np.array([False, False, True])
    value = np.float32([1, 0, 9])
    rows = Step(np.ones((3, 1)), legal, last, np.array([0, 1, 0]), None, value, None, None)
    params = {"params": {"table": np.log([[3.0, 1.0, 50.0]])}}
    found = Imitation(Table(), None).loss(params, rows)[0]
    np.testing.assert_allclose(found["loss"], [np.log(4 / 3), np.log(4), 0], rtol=1e-5)
    assert found["accuracy"].tolist() == [True, False, False]
    # Advantages of 1/2 and -1/2: 1/2 (p - [1, 0]) - 1/2 (p - [0, 1]).
    gradient = jax.jit(jax.grad(lambda x: Reinforce(Table(), None).loss(x, rows)[0]["loss"].sum()))
    np.testing.assert_allclose(gradient(params)["params"]["table"], [[-0.5, 0.5, 0]], atol=1e-6)
    squared = Outcomes(Table(), None).loss({"params": {"table": np.float32([0.5])}}, rows)[0]
    assert squared["loss"][:2].tolist() == [0.25, 0.25]


def test_a_dataset_gives_back_exactly_its_chosen_rows():
    spec = dataclasses.replace(PARTS.game.spec, observation=jax.ShapeDtypeStruct((1,), bool))
    replay, numbers = dataset.replay_for(spec, 2, 3), np.arange(6, dtype="f").reshape(2, 3)
    wide, no = np.ones((2, 3, POINTS + 1), "f"), np.zeros((2, 3), bool)
    rows = Step(~no[..., None], wide > 0, no, no.astype("i"), wide, numbers, numbers, numbers)
    data = dataset.Dataset(replay, dataset.add_rows(replay, replay.empty(), rows), numbers != 1)
    found = dataset.losses(Outcomes(Table(), spec), {"params": {"table": np.zeros(1)}}, data)
    assert found["loss"].tolist() == [0, 4, 9, 16, 25]


def test_repeated_and_mirrored_games_never_straddle_the_split():
    generator, games = np.random.default_rng(0), []
    for _ in range(40):
        moves = generator.permutation(POINTS)[:24]
        mirrored = moves // SIZE * SIZE + SIZE - 1 - moves % SIZE
        games += [Record("go_7x7", None, x.tolist(), 1.0) for x in (moves, mirrored, mirrored[:22])]
    sides = split(Parts(Pipeline(size=SIZE, held_out=0.5)), games)
    assert len(sides["train"]) + len(sides["test"]) == 80
    for side in sides.values():
        assert {len(game.actions) for game in side[::2]} == {24}
        assert {len(game.actions) for game in side[1::2]} == {22}


def test_a_stage_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_SECONDS_BETWEEN_SAVES", -1)
    stage, calls = folder.Stage(tmp_path, "planes"), []
    stage.begin(Pipeline())

    def advance(total, iteration):
        calls.append(iteration)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return total + 10**iteration, {}

    with pytest.raises(KeyboardInterrupt):
        stage.iterate("sum", lambda: jnp.int32(0), advance, 2)
    assert stage.iterate("sum", lambda: jnp.int32(0), advance, 2) == 11
    assert calls == [0, 1, 1]
    with pytest.raises(NonFiniteError, match="by iteration 1"):
        stage.iterate("diverging", lambda: jnp.float32(1), lambda x, _: (x * np.nan, {}), 1)
    assert not list(tmp_path.glob("planes/diverging-progress/*"))


def test_mistakes_are_refused_before_any_work(tmp_path):
    def refused(message, out=tmp_path / "run", settings=Pipeline(), **options):
        with pytest.raises(UsageError, match=message):
            pipeline.run(settings, out, **options)

    refused("Give them with --records")
    refused("size cannot be 30", settings=Pipeline(size=30))
    refused("Did you mean 'value'", stages=["valeu"])
    (tmp_path / ".lock").touch()  # as in a training run's folder
    (tmp_path / "notes.txt").write_text("mine")
    refused("holds other files", out=tmp_path, records=[tmp_path])
    (tmp_path / "run").mkdir()
    stage = folder.Stage(tmp_path / "run", "planes")
    stage.begin(Pipeline())
    stage.note(finished=True, records=["games"])
    refused("made with seed 0, not 1", settings=Pipeline(seed=1), stages=["value"])
    refused("was made from games", records=[tmp_path])
    refused("not finished the stage supervised", stages=["reinforce"])
    (tmp_path / "run/value").mkdir()
    refused("earlier supervised. Remove these as well: value", stages=["supervised"])
    with pytest.raises(UsageError, match="plays go_9x9, not go_7x7"):
        seats.load_seat(tmp_path / "run", PARTS.task)
