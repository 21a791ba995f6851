"""Trains a preset with several seeds at each point of a grid, and plots a metric across seeds.

The same command again resumes, and skips what is finished.
"""

import itertools
import json
import sys
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import numpy as np
import tyro

import muzero_jax
from muzero_jax import NonFiniteError, UsageError
from muzero_jax.core.errors import exit_status, unknown
from muzero_jax.core.intervals import interval
from muzero_jax.training.stopping import Stopping
from muzero_jax.training.storage.metrics import read_metrics
from muzero_jax.training.storage.run_folder import RunFolder

METRICS = (
    *("eval_return", "train_return", "episode_length", "gradient_norm", "loss"),
    *(f"{part}_loss" for part in ("policy", "value", "reward", "discount", "consistency")),
)


def points(grid):
    """Each combination of `FIELD=A,B` entries, by its label."""
    axes = {}
    for entry in grid:
        field, _, text = entry.partition("=")
        if not text or field in axes or field == "seed":
            raise UsageError(f"{entry!r}: give each field but seed once, as FIELD=A,B.")
        try:
            axes[field] = json.loads(f"[{text.replace('None', 'null')}]")
        except ValueError:
            axes[field] = text.split(",")
    combinations = [dict(zip(axes, x, strict=True)) for x in itertools.product(*axes.values())]
    # Sorted, so that the order of the entries does not change a run's folder.
    return {",".join(f"{k}={x[k]}" for k in sorted(x)) or "preset": x for x in combinations}


def curves(runs, metric, against):
    found = ([(line[against], line[metric]) for line in run if metric in line] for run in runs)
    return [np.array(pairs, float).T for pairs in found if pairs]


def band(seeds):
    """Positions, means and half-widths where every seed has data, so that none drops out midway."""
    xs = np.unique(np.concatenate([x for x, _ in seeds]))
    xs = xs[(xs >= max(x[0] for x, _ in seeds)) & (xs <= min(x[-1] for x, _ in seeds))]
    return xs, *interval([np.interp(xs, x, y) for x, y in seeds])


def plot(results, title, metric, against):
    from matplotlib.figure import Figure  # slow to import

    axes = Figure(figsize=(8, 5), layout="constrained").subplots()
    for label, seeds in results.items():
        if seeds:
            xs, mean, half = band(seeds)
            marker = "o" if len(xs) < 20 else None
            note = f"n={len(seeds)}" if len(xs) else "the seeds share no range"
            (line,) = axes.plot(xs, mean, marker=marker, label=f"{label} ({note})")
            if half is not None and len(xs) == 1:
                axes.errorbar(xs, mean, half, color=line.get_color(), capsize=4)
            elif half is not None:
                axes.fill_between(xs, mean - half, mean + half, color=line.get_color(), alpha=0.2)
    axes.set(title=f"{title}: mean and 95% interval across seeds", xlabel=against, ylabel=metric)
    axes.legend(fontsize="small")
    return axes.figure


def table(results, metric):
    lines = [("Settings", "Seeds", f"Final {metric}", "95% interval"), ("---",) * 4]
    for label, seeds in results.items():
        mean, half = interval([y[-1] for _, y in seeds]) if seeds else (None, None)
        spread = "-" if half is None else f"± {half:.3g}"
        lines.append((label, str(len(seeds)), "-" if mean is None else f"{mean:.4g}", spread))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def finish(config, folder, board, iterations, minutes):
    """A run's metrics, once it has had its iterations or its minutes over all resumes."""
    left, mark = None, folder / f"finished-{iterations}-{minutes}"
    if minutes:
        lines = read_metrics(RunFolder.at(folder))
        left = minutes - max((line["seconds"] for line in lines), default=0) / 60
        # A run stops a little short of its minutes, so its time alone does not show it finished.
        if left <= 0 or mark.exists():
            return lines
    loggers = [muzero_jax.TensorBoard(board)]
    run = muzero_jax.train(config, folder, iterations=iterations, minutes=left, loggers=loggers)
    if minutes:
        mark.touch()
    return run.metrics


def main(
    preset: str,
    /,
    out: Path = Path("runs/sweep"),
    grid: tuple[str, ...] = (),
    seeds: int = 3,
    iterations: int | None = None,
    minutes: float | None = None,
    metric: str = "eval_return",
    against: Literal["env_steps", "seconds"] = "env_steps",
):
    """
    Args:
        out: Holds the runs, their TensorBoard files, the plot and the table.
        grid: Entries such as agent.simulations=8,32. One value fixes a field.
        seeds: How many, from 0.
        iterations: Each run's total. With neither limit, a run stops at its schedule.
        minutes: Each run's total wall time.
        metric: A name in metrics.jsonl.
    """
    if seeds < 1:
        raise UsageError(f"seeds must be at least 1, not {seeds}.")
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if out.parts and out.parts[0].endswith(":"):
        raise UsageError("A sweep's folder must be on a local disk.")
    out, settings, plan = out.expanduser(), points(grid), []
    # Seeds are outermost, so that a sweep that is cut short has tried every setting.
    for seed, (label, changes) in itertools.product(range(seeds), settings.items()):
        config = muzero_jax.preset(preset, changes, seed=seed)
        total = Stopping.of(iterations, minutes, config.schedule, None).iterations
        if metric == "eval_return" and (not config.eval_every or config.eval_every > total):
            raise UsageError(f"{label} never evaluates. Add eval_every=N to the grid.")
        name = Path(quote(label, safe="=,"), f"seed-{seed}")
        RunFolder.at(out / name).check_fits(config, {})
        plan.append((label, config, name))

    runs, diverged = {label: [] for label in settings}, []
    for label, config, name in plan:
        try:
            lines = finish(config, out / name, out / "tensorboard" / name, iterations, minutes)
            runs[label].append(lines)
        except NonFiniteError as error:  # a result of the setting, so the others go on
            diverged.append(f"{name} is left out. {error}")
            print(diverged[-1], file=sys.stderr)

    results = {label: curves(found, metric, against) for label, found in runs.items()}
    if any(results.values()):
        plot(results, preset, metric, against).savefig(out / f"{metric}-{against}.png", dpi=150)
        (out / f"{metric}.md").write_text(table(results, metric), encoding="utf-8")
        print(table(results, metric), end="")
    elif names := {key for found in runs.values() for run in found for x in run for key in x}:
        raise UsageError(f"No run logged {metric}. They have {', '.join(sorted(names))}.")
    if diverged:
        raise SystemExit("\n".join(diverged))


if __name__ == "__main__":
    raise SystemExit(exit_status("sweep", lambda: tyro.cli(main, description=__doc__)))
