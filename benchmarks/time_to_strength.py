"""How soon the presets get as strong as a plain pgx and mctx loop does, on this machine.

    python benchmarks/time_to_strength.py --out DIR
    python benchmarks/time_to_strength.py --out DIR --jobs muzero-connect4 --seeds 0 1 2
    python benchmarks/time_to_strength.py --out DIR --jobs muzero-cartpole --minutes 2

Each job trains in a new process with an empty compile cache, and its clock starts before that
process does. Its weights are judged afterwards. Finished work is not repeated, and the report
covers every job in DIR that has been judged, so separate commands may share one.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal

import numpy as np
import strength_report
import timed_training
import tyro
from strength import SOLVED, best_outcome_share, chosen_moves, read_solved
from timed_training import CARTPOLE, PLAIN, kept_weights, plain_connect_four, read_weights

import muzero_jax

Name = Literal["plain", "alphazero-connect4", "muzero-connect4", "muzero-cartpole"]
EPISODES, SIMULATIONS = 64, (0, 64)


def train(job, name, seed, minutes):
    """The job's folder appears only when it is finished."""
    print(f"Training {job.name} for {minutes:g} minutes.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix=".training-", dir=job.parent) as scratch:
        draft, cache = Path(scratch, "job"), Path(scratch, "cache")
        draft.mkdir()
        arguments = map(str, (name, seed, minutes, draft, time.monotonic()))
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
        command = [sys.executable, timed_training.__file__, *arguments]
        if subprocess.run(command, env=environment).returncode:
            raise SystemExit(f"{job.name} did not finish. The same command starts it again.")
        about = {"name": name, "seed": seed, "minutes": minutes, "cores": os.process_cpu_count()}
        (draft / "job.json").write_text(json.dumps(about))
        draft.rename(job)


def about(job):
    return json.loads((job / "job.json").read_text())


def scores_file(job, solved):
    """Named by the positions themselves, so that changed ones are judged afresh."""
    if about(job)["name"] == CARTPOLE:
        return job / "returns.json"
    return job / f"shares-{hashlib.sha256(solved.read_bytes()).hexdigest()[:12]}.json"


def scorer(job, solved):
    """From weights to their figures. One compilation serves all of a job's weights."""
    name, positions = about(job)["name"], read_solved(solved)
    if name == PLAIN:
        loop = plain_connect_four()
        moves = np.array([[int(c) - 1 for c in x.ljust(42, "0")] for x in positions], np.int32)
        # Equal batches compile once, and keep the trees small.
        batches = np.resize(moves, (-(-len(moves) // 128), 128, 42))

        def choose(params, simulations):
            actions = np.concatenate([loop.choose(params, x, simulations) for x in batches])
            return [str(action + 1) for action in actions[: len(moves)]]
    else:
        agent = muzero_jax.load(job / "run")

        def choose(params, simulations):
            agent.params = params
            return chosen_moves(agent, positions, simulations)

    def mean_return(params):
        agent.params = params
        return {"return": float(agent.returns(EPISODES).mean())}

    def shares(params):
        return {str(n): best_outcome_share(positions, choose(params, n)) for n in SIMULATIONS}

    return mean_return if name == CARTPOLE else shares


def judge_job(job, solved):
    if not (file := scores_file(job, solved)).exists():
        print(f"Judging {job.name}.", file=sys.stderr)
        score = scorer(job, solved)
        curve = [{"seconds": t, **score(read_weights(x))} for t, x in kept_weights(job).items()]
        file.with_suffix(".draft").write_text(json.dumps(curve))
        file.with_suffix(".draft").replace(file)


def judged_runs(out, solved):
    jobs = [file.parent for file in sorted(out.glob("*/job.json"))]
    return [
        about(job) | {"curve": json.loads(file.read_text())}
        for job in jobs
        if (file := scores_file(job, solved)).exists()
    ]


def main(
    out: Path,
    jobs: tuple[Name, ...] = (PLAIN, "alphazero-connect4"),
    seeds: tuple[int, ...] = (0,),
    minutes: float = 10.0,
    solved: tuple[Path, ...] = (SOLVED,),
    judge: bool = True,
):
    """
    Args:
        solved: Files of solved positions, each reported by itself. The first is plotted.
        judge: With --no-judge it only trains, and a later command judges.
    """
    if not 0 < minutes < np.inf:
        raise SystemExit("--minutes must be a positive number.")
    if not solved or not all(file.is_file() and read_solved(file) for file in solved):
        raise SystemExit("--solved takes files of solved positions, as strength.py describes.")
    wanted = {out / f"{name}-{seed}": (name, seed) for seed in seeds for name in jobs}
    for job in filter(Path.exists, wanted):
        if not (job / "job.json").exists() or about(job)["minutes"] != minutes:
            raise SystemExit(f"{job} is not a job of {minutes:g} minutes. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    for job, (name, seed) in wanted.items():
        if not job.exists():
            train(job, name, seed, minutes)
    if judge:
        for job in wanted:
            for file in solved:
                judge_job(job, file)
        strength_report.write(out, {str(file): judged_runs(out, file) for file in solved})


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
