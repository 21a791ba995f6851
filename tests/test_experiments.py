import importlib.util
import json
import math
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tyro

import muzero_jax
from muzero_jax.core.intervals import student_t


def script(name):
    path = Path(__file__).parent.parent / "experiments" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


atari, cloud_tpu, sweep = map(script, ("atari_100k", "cloud_tpu", "sweep"))

# Two workers, each a folder in which the remote commands really run. Every `describe` takes the
# next line of `states`, and the nth slice's trainer runs the script `trainer-n`.
GCLOUD = r"""
echo "$4 $5" >>"$CLOUD/calls"
cd "$CLOUD"
[ -e "refuse-$4" ] && { cat "refuse-$4" >&2; exit 1; }
for word; do case $word in
  --command=*) remote=${word#*=};; --output-directory=*) logs=${word#*=};;
esac; done
case $4 in
  create) mkdir -p "$5/0" "$5/1"; echo >>count; ln -s "../trainer-$(wc -l <count)" "$5/trainer";;
  describe) read -r state <states; tail -n +2 states >rest; [ -s rest ] && mv rest states
    [ "$state" != offline ] && echo "$state";;
  scp) for worker in 0 1; do cp "$5" "${6%:}/$worker/"; done;;
  ssh) for worker in 0 1; do
    cd "$CLOUD/$5/$worker"
    if [ "$logs" ]; then
      until [ -e job/exit ] || [ -e hanging ]; do sleep 0.01; done
      sh -c "$remote" >"$logs/$worker.log" 2>&1
    else sh -c "$remote" && sh -c "$remote" || exit; fi  # twice, as after a dropped connection
  done;;
esac
"""
PYTHON = r"""
[ -e "$CLOUD/refuse-pip" ] && { cat "$CLOUD/refuse-pip" >&2; exit 1; }
printf '%s\0' "$@" >installed
[ -e venv ] || { mkdir -p venv/bin; ln -s "$CLOUD/bin/trainer" venv/bin/muzero-jax; }
"""
TRAINER = r"""printf '%s\0' "$@" >>arguments; . ../trainer"""
FINISHES = "echo 'gs://fake/run holds the agent of iteration 7.' >&2"
STOPS = "echo 'Stopped. gs://fake/run holds iteration 3, and can be resumed.' >&2"


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("sh", "cat", "cp", "ln", "mkdir", "mv", "nohup", "sleep", "tail"):
        (tools / name).symlink_to(shutil.which(name))
    count = 'n=0; while read -r _; do n=$((n + 1)); done; echo "$n"'  # BSD's wc pads its output
    fakes = {"gcloud": GCLOUD, "python3": PYTHON, "trainer": TRAINER, "wc": count}
    for name, text in fakes.items():
        (tools / name).write_text(f"#!/bin/sh\n{text}\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))  # alone, so that a real gcloud cannot be found
    monkeypatch.setenv("CLOUD", str(tmp_path))
    monkeypatch.setattr(cloud_tpu, "PATIENCE_POLLS", 2)
    sleeps, calls = [], tmp_path / "calls"
    monkeypatch.setattr(cloud_tpu, "sleep", sleeps.append)
    calls.touch()

    def launch(*trainers, states="ACTIVE", **changes):
        (tmp_path / "states").write_text("\n".join(states.split()) + "\n")
        for number, text in enumerate(trainers, 1):
            (tmp_path / f"trainer-{number}").write_text(text)
        fields = {"out": "gs://fake/run", "project": "p", "zone": "z", "package": "git+file:///x"}
        return cloud_tpu.main(cloud_tpu.Options("muzero-go9", **fields | changes))

    def named(verb):
        lines = (line.partition(" ") for line in calls.read_text().splitlines())
        return [name for word, _, name in lines if word == verb]

    return SimpleNamespace(launch=launch, named=named, path=tmp_path, sleeps=sleeps)


@pytest.mark.parametrize(
    ("first", "states"),
    [
        (STOPS, "WAITING_FOR_RESOURCES offline ACTIVE ACTIVE SUSPENDED PROVISIONING ACTIVE"),
        ("echo lost a peer; exit 1", "ACTIVE ACTIVE SUSPENDING ACTIVE"),
        (STOPS, "ACTIVE"),
    ],
)
def test_a_lost_slice_is_replaced_and_the_run_resumed(cloud, capsys, first, states):
    assert cloud.launch(first, FINISHES, states=states) == 0
    assert len(set(cloud.named("create"))) == 2
    assert cloud.named("delete") == cloud.named("create")
    commands = [file.read_text() for file in cloud.path.glob("muzero-*/*/arguments")]
    assert commands == ["train\0muzero-go9\0--out\0gs://fake/run\0--cluster\0auto\0"] * 4
    assert cloud.sleeps.count(90) == 1
    assert "holds the agent of iteration 7." in capsys.readouterr().err


def test_training_outlives_the_connection_that_started_it(cloud, capsys, monkeypatch):
    def sleep(seconds):
        cloud.sleeps.append(seconds)
        if len(cloud.sleeps) == 2:
            for file in cloud.path.glob("muzero-*/*/hanging"):
                file.unlink()

    monkeypatch.setattr(cloud_tpu, "sleep", sleep)
    wait = "echo iteration 1; : >hanging; while [ -e hanging ]; do sleep 0.01; done"
    assert cloud.launch(f"{wait}; {FINISHES}") == 0
    assert "[running running] iteration 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("states", "pip", "message"),
    [
        ("ACTIVE", None, "Worker 1 exited with status 2:\nno such field"),
        ("ACTIVE", "no such wheel", "no such wheel"),
        ("ACCEPTED FAILED", None, "is FAILED"),
    ],
)
def test_a_failure_is_shown_and_not_retried(cloud, capsys, states, pip, message):
    if pip:
        (cloud.path / "refuse-pip").write_text(pip)
    assert cloud.launch("echo no such field >&2; exit 2", states=states) == 1
    assert message in capsys.readouterr().err
    assert len(cloud.named("create")) == 1
    assert cloud.named("delete") == cloud.named("create")


def test_restarts_are_bounded(cloud):
    with pytest.raises(SystemExit, match="Gave up after 1 restarts"):
        cloud.launch(states="SUSPENDED", restarts=1)
    assert len(cloud.named("delete")) == 2


def test_a_slice_that_it_did_not_create_is_not_deleted(cloud):
    (cloud.path / "refuse-create").write_text("ALREADY_EXISTS")
    with pytest.raises(SystemExit, match="ALREADY_EXISTS"):
        cloud.launch()
    assert not cloud.named("delete")


def test_a_failed_deletion_says_how_to_delete_and_creates_no_more(cloud):
    (cloud.path / "refuse-delete").write_text("PERMISSION_DENIED")
    with pytest.raises(SystemExit, match=r"costs money.*\n.*queued-resources delete"):
        cloud.launch(states="SUSPENDED")
    assert len(cloud.named("create")) == 1


def test_an_interrupted_launcher_says_how_to_delete(cloud, capsys, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(cloud_tpu, "sleep", interrupt)
    assert cloud.launch(states="PROVISIONING") == 130
    last_words = capsys.readouterr().err.partition("Interrupted")[2]
    assert f"delete {cloud.named('create')[0]} --force --project=p --zone=z" in last_words
    assert not cloud.named("delete")


def test_text_stays_text_on_the_workers(cloud):
    odd = 'it\'s  a "b" $HOME `echo c` $(echo d); * \\ \n'
    wheel = cloud.path / "it's $HOME.whl"
    wheel.touch()
    flags = ("--env.name", odd, "")
    assert cloud.launch(FINISHES, out=f"gs://fake/{odd}", flags=flags, package=str(wheel)) == 0
    home = cloud.path / cloud.named("create")[0] / "1"
    arguments = (home / "arguments").read_text().split("\0")[3:-1]
    assert arguments == [f"gs://fake/{odd}", "--cluster", "auto", *flags]
    assert (home / "installed").read_text().split("\0")[-2] == f"./{wheel.name}[tpu]"
    assert (home / wheel.name).exists()


def test_a_dry_run_prints_its_commands_and_runs_none(cloud, capsys, monkeypatch):
    monkeypatch.setattr(cloud_tpu, "run", None)
    line = "muzero-go9 --out gs://fake/run --project p --zone z --spot --dry-run -- --seed 3"
    assert cloud_tpu.main(tyro.cli(cloud_tpu.Options, args=line.split())) == 0
    build, *commands = map(shlex.split, capsys.readouterr().out.splitlines())
    assert build[2:4] == ["pip", "wheel"]
    assert " ".join(x[4] for x in commands) == "create describe scp ssh ssh ssh delete"
    assert {"--spot", "--runtime-version=tpu-ubuntu2204-base"} < set(commands[0])
    assert "--cluster auto --seed 3" in shlex.join(commands[4])


@pytest.mark.parametrize(
    "mistake",
    [
        {"out": "runs/here"},
        {"name": "--all"},
        {"accelerator": "v9-8"},
        {"package": "absent.whl"},
        {"flags": ("--out=x",)},
    ],
)
def test_the_launcher_refuses_a_mistake_before_it_spends(cloud, mistake):
    with pytest.raises(SystemExit, match="--"):
        cloud.launch(**mistake)
    assert not cloud.named("create")


T1, T2 = math.tan(0.475 * math.pi), 0.95 * math.sqrt(2 / (1 - 0.95**2))  # in closed form


def test_student_t_matches_the_tables():
    found = [student_t(degrees) for degrees in (1, 2, 4, 9, 100)]
    np.testing.assert_allclose(found, [T1, T2, 2.776445, 2.262157, 1.983972], rtol=1e-6)


def curves(*seeds):
    lines = [[{"x": -1}] + [{"x": x, "y": y} for x, y in seed.items()] for seed in seeds]
    return sweep.curves(lines, "y", "x")


def test_the_band_covers_what_every_seed_reached():
    seeds = curves({0: 9, 10: 1, 30: 5}, {10: 2, 20: 5, 40: 9}, {10: 3, 20: 7}, {})
    xs, mean, half = sweep.band(seeds)
    assert (xs.tolist(), mean.tolist()) == ([10, 20], [2, 5])
    np.testing.assert_allclose(half, np.array([1, 2]) * T2 / 3**0.5, rtol=1e-6)
    assert sweep.table({"a": seeds, "b": seeds[:1], "c": []}, "y").splitlines()[2:] == [
        "| a | 3 | 7 | ± 4.97 |",
        "| b | 1 | 5 | - |",
        "| c | 0 | - | - |",
    ]


def test_one_seed_draws_no_band():
    seeds = curves({0: 1, 1: 2}, {0: 2, 1: 4})
    (axes,) = sweep.plot({"one": seeds[:1], "two": seeds}, "title", "y", "x").axes
    assert (len(axes.lines), len(axes.collections)) == (2, 1)


def test_seeds_with_one_point_or_none_in_common_are_plotted():
    results = {"one": curves({5: 1}, {5: 3}), "none": curves({1: 1}, {2: 3})}
    (axes,) = sweep.plot(results, "title", "y", "x").axes
    assert axes.get_legend_handles_labels()[1] == ["one (n=2)", "none (the seeds share no range)"]


@pytest.fixture
def trained(monkeypatch):
    calls = []

    def train(config, out, *, iterations, minutes, loggers):
        calls.append(SimpleNamespace(out=out, minutes=minutes, loggers=loggers))
        if config.learning.learning_rate > 1:
            raise muzero_jax.NonFiniteError("Not finite.")
        loss = config.agent.simulations + config.seed
        lines = [{"env_steps": n, "seconds": 15 * n, "loss": loss} for n in (1, 2)]
        out.mkdir(parents=True, exist_ok=True)
        return SimpleNamespace(metrics=lines)

    # Set in the module's dictionary, because reading these names would import JAX.
    monkeypatch.setitem(vars(muzero_jax), "train", train)
    monkeypatch.setitem(vars(muzero_jax), "TensorBoard", lambda folder: folder)
    return calls


def test_a_sweep_trains_each_setting_and_seed_and_outlasts_divergence(trained, tmp_path, capsys):
    grid = ("learning.learning_rate=1e-3,9", "agent.simulations=8")
    with pytest.raises(SystemExit, match="seed-1 is left out"):
        sweep.main("muzero-tictactoe", tmp_path, grid, seeds=2, iterations=2, metric="loss")
    label = "agent.simulations=8,learning.learning_rate=0.001"
    assert len({call.out for call in trained}) == 4
    assert trained[2].out == tmp_path / label / "seed-1"
    assert trained[2].loggers == [tmp_path / "tensorboard" / label / "seed-1"]
    assert f"| {label} | 2 | 8.5 | ± 6.35 |" in capsys.readouterr().out
    assert (tmp_path / "loss-env_steps.png").read_bytes().startswith(b"\x89PNG")


def test_minutes_are_a_total_over_resumes(trained, tmp_path):
    (tmp_path / "metrics.jsonl").write_text(json.dumps({"iteration": 1, "seconds": 30}) + "\n")
    for _ in range(2):
        sweep.finish(muzero_jax.preset("muzero-tictactoe"), tmp_path, None, None, minutes=2)
    assert [call.minutes for call in trained] == [1.5]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"grid": ("agent.simulations=8,-1",)}, "cannot be -1"),
        ({"grid": ("agent.simulatons=8",)}, "Did you mean 'simulations'"),
        ({"grid": ("learning.optimiser=muon,adam",)}, "cannot be 'adam'"),
        ({"grid": ("seed=1,2",)}, "FIELD=A,B"),
        ({"grid": ("eval_every=1,None",)}, "never evaluates"),
        ({"metric": "eval_retrun"}, "Did you mean 'eval_return'"),
        ({"minutes": -1}, "positive"),
        ({"seeds": 0}, "at least 1"),
        ({"grid": ("eval_every=1,2",)}, "holds no run"),
    ],
)
def test_a_sweep_checks_every_setting_before_it_trains(trained, tmp_path, mistake, message):
    (tmp_path / "eval_every=2/seed-2/notes").mkdir(parents=True)
    with pytest.raises(muzero_jax.UsageError, match=message):
        sweep.main("muzero-tictactoe", tmp_path, **mistake)
    assert not trained


def test_the_atari_table_normalises_by_random_and_human_play():
    # Here is 1, 0 and 5 times the human's lead. The published Boxing scores are 1.25 and 4.383.
    lines = atari.table({"Pong": 14.6, "Breakout": 1.7, "Boxing": 60.1}).splitlines()
    assert lines[2] == "| Pong | -20.7 | 14.6 | -6.7 | 20.1 | 14.6 |"
    assert lines[5:] == [
        "| Mean, human-normalised | 0.000 | 1.000 | 1.085 | 6.620 | 2.000 |",
        "| Median, human-normalised | 0.000 | 1.000 | 1.250 | 4.383 | 1.000 |",
    ]
