import json
import signal
import subprocess
import sys
import time

import pytest
from runs import TINY, flags

from muzero_jax.cli import main

FLAGS = flags(TINY)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that was trained by the real command, and stopped with SIGTERM."""
    path = tmp_path_factory.mktemp("runs") / "four in a row"
    command = [
        sys.executable,
        "-m",
        "muzero_jax",
        "train",
        "muzero-connect4",
        "--out",
        path,
        "--minutes",
        "5",
    ]
    with subprocess.Popen(
        [*command, *FLAGS], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        metrics = path / "metrics.jsonl"
        while process.poll() is None and not (metrics.exists() and metrics.stat().st_size):
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        output, progress = process.communicate()
    assert (process.returncode, output) == (0, ""), progress
    assert "iteration 1 " in progress
    return path


def call(capsys, *arguments):
    try:
        status = main([str(argument) for argument in arguments])
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()


def test_help_and_presets_do_without_jax():
    code = (
        "import sys, muzero_jax.cli.train; from muzero_jax.cli import main; "
        "main(['--help']); main(['presets']); print('jax' in sys.modules)"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert lines[-1] == "False"
    assert "muzero-cartpole" in [line.split(" ")[0] for line in lines]


def test_the_run_folder(run):
    description = json.loads((run / "run.json").read_text())
    assert (description["format"], description["config"]["agent"]["simulations"]) == (1, 2)
    assert "jax" in description["versions"]
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert {"iteration", "env_steps", "seconds", "loss"} <= last.keys()
    assert (run / "checkpoints" / str(last["iteration"])).is_dir()


def test_eval(run, capsys):
    status, output, _ = call(capsys, "eval", run, "--opponent", "random", "--games", 6, "--json")
    match = json.loads(output)
    assert (status, match["wins"] + match["draws"] + match["losses"]) == (0, 6)
    assert match["elo_low"] <= match["elo"] <= match["elo_high"]
    _, output, _ = call(capsys, "eval", run, "--episodes", 3, "--simulations", 0, "--json")
    assert json.loads(output).keys() == {"mean_return", "episodes"}


def test_a_run_against_itself_splits_each_pair_of_games(run, capsys):
    arguments = ("eval", run, "--opponent", run, "--games", 40, "--simulations", 0, "--json")
    match = json.loads(call(capsys, *arguments)[1])
    assert match["wins"] == match["losses"]
    assert 2 < match["distinct_games"] <= 20


def test_analyze_reads_files_as_people_save_them(run, capsys, tmp_path):
    (tmp_path / "clean").write_bytes(b"4453\n\n111111\n")
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf4 4 5 3 \r\n\r\n1,1,1,1,1,1\r\n \r\n")
    clean, windows = (
        call(capsys, "analyze", run, "--positions", tmp_path / name, "--simulations", 0, "--json")[
            1
        ]
        for name in ("clean", "windows")
    )
    assert clean == windows
    found = [json.loads(line) for line in clean.splitlines()]
    assert [list(line["policy"]) for line in found] == [list("1234567")] * 2 + [list("234567")]
    assert all(line["move"] in line["policy"] and -1 <= line["value"] <= 1 for line in found)


@pytest.mark.parametrize(
    ("position", "message"),
    [
        ("48", "'8' is not a move"),
        ("1111111", "move 7 is not legal"),
        ("1212121", "game is over"),
        ("1" * 99, "42 moves"),
    ],
)
def test_analyze_names_a_bad_position(run, capsys, tmp_path, position, message):
    (tmp_path / "positions").write_text(f"44\n{position}\n")
    status, output, error = call(
        capsys, "analyze", run, "--positions", tmp_path / "positions", "--json"
    )
    assert (status, output) == (2, "")
    assert "Line 2" in error
    assert message in error


def test_mistakes_get_one_message_and_change_nothing(run, capsys, tmp_path):
    def contents():
        return {
            path: path.read_bytes()
            for path in [*run.rglob("*"), *tmp_path.rglob("*")]
            if path.is_file()
        }

    (tmp_path / "thesis.txt").write_text("mine")
    before, new = contents(), tmp_path / "new"
    mistakes = {
        ("trian",): "Did you mean 'train'",
        ("train", "muzero-conect4", "--out", new): "Did you mean 'muzero-connect4'",
        ("train", "muzero-connect4", "--out", new, "--agent.simulatons", 3): "--agent.simulations",
        (
            "train",
            "muzero-connect4",
            "--out",
            new,
            "--agent.simulations",
            0,
        ): "agent.simulations cannot be 0",
        ("train", "muzero-connect4", "--out", new, "--minutes", -1): "minutes must be",
        (
            "train",
            "muzero-connect4",
            "--out",
            run,
            *FLAGS,
            "--seed",
            1,
        ): "seed is 0 there and 1 here",
        ("train", "muzero-connect4", "--out", run, *FLAGS, "agent.search:puct"): "different run",
        ("train", "muzero-connect4", "--out", tmp_path): "holds no run",
        ("eval", new): "holds no run",
        ("eval", run, "--opponent", "randm"): "Give 'random' or a run's folder",
        ("eval", run, "--episodes", 0): "from 1 to",
        ("analyze", run, "--positions", new): "Cannot read",
    }
    for arguments, message in mistakes.items():
        status, output, error = call(capsys, *arguments)
        assert (status, output) == (2, ""), arguments
        assert message in error
    assert contents() == before
    assert not new.exists()
