"""The figures and the plot of time_to_strength.py, from the curves of its judged runs."""

import json
import math
from statistics import median

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from timed_training import CARTPOLE, PLAIN

SOLVED_RETURN, SEARCHING = 475, "64"
LINES = {
    "alphazero-connect4": ("AlphaZero", "#0072b2"),
    "muzero-connect4": ("MuZero", "#d55e00"),
    PLAIN: ("AlphaZero as a plain pgx + mctx loop", "#707070"),
}


def reach_and_hold(curve, figure, level):
    """The seconds of the first point at `level`, and of the first with none below it after."""
    good = [point[figure] >= level for point in curve]
    reach = (point["seconds"] for i, point in enumerate(curve) if good[i])
    hold = (point["seconds"] for i, point in enumerate(curve) if all(good[i:]))
    return {"reach": next(reach, math.inf), "hold": next(hold, math.inf)}


def named(name, runs):
    return [run for run in runs if run["name"] == name]


def final_share(runs):
    return median(run["curve"][-1][SEARCHING] for run in runs)


def figures(run, plain_runs):
    """A level that was never reached took infinitely long, which a median can still rank."""
    curve, found = run["curve"], {"minutes": run["minutes"], "cores": run["cores"]}
    if run["name"] == CARTPOLE:
        times = reach_and_hold(curve, "return", SOLVED_RETURN)
        found["final mean return"] = curve[-1]["return"]
        return found | {f"seconds to {verb} {SOLVED_RETURN}": t for verb, t in times.items()}
    for count in ("0", SEARCHING):
        found[f"final % best moves, {count} simulations"] = 100 * curve[-1][count]
    if plain_runs and run["name"] != PLAIN:
        plain_seconds = 60 * median(plain["minutes"] for plain in plain_runs)
        for verb, seconds in reach_and_hold(curve, SEARCHING, final_share(plain_runs)).items():
            found[f"seconds to {verb} the plain loop's final"] = seconds
            found[f"times sooner, to {verb} it"] = plain_seconds / seconds
    return found


def summary(runs):
    """For each kind of job and each figure, its median over seeds and its value with each."""
    table = {}
    for name in sorted({run["name"] for run in runs}):
        each = {run["seed"]: figures(run, named(PLAIN, runs)) for run in named(name, runs)}
        rows = table[name] = {}
        for label in next(iter(each.values())):
            values = {f"seed {seed}": found[label] for seed, found in each.items()}
            values = {"median": median(values.values())} | values
            rows[label] = {key: x if math.isfinite(x) else None for key, x in values.items()}
    return table


def show(table):
    for name, rows in table.items():
        print(f"  {name:42}" + "".join(f"{key:>9}" for key in rows["minutes"]))
        for label, values in rows.items():
            cells = ("never" if x is None else f"{x:.1f}" for x in values.values())
            print(f"    {label:40}" + "".join(f"{cell:>9}" for cell in cells))


def plot(runs, path):
    figure = Figure(figsize=(7.2, 3.8), layout="constrained")
    axes = figure.add_subplot()
    for name, (label, colour) in LINES.items():
        if not (group := named(name, runs)):
            continue
        curves = [np.array([(x["seconds"] / 60, x[SEARCHING]) for x in r["curve"]]) for r in group]
        minutes = np.unique(np.concatenate(curves)[:, 0])
        shares = [np.interp(minutes, *curve.T) for curve in curves]
        label = f"{label}: {final_share(group):.1%}"
        axes.plot(minutes, np.median(shares, axis=0), color=colour, linewidth=2, label=label)
        low, high = np.min(shares, axis=0), np.max(shares, axis=0)
        axes.fill_between(minutes, low, high, color=colour, alpha=0.15, linewidth=0)
        if name == PLAIN:
            axes.axhline(final_share(group), color=colour, linewidth=1, linestyle=":")
    axes.set_title("Connect Four: best moves in solved positions, 64 simulations", loc="left")
    axes.set(xlabel="minutes of training, compiling included", xlim=0, ylim=(0.6, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.92")
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def write(out, runs_by_file):
    report = {file: {"summary": summary(runs), "runs": runs} for file, runs in runs_by_file.items()}
    (out / "results.json").write_text(json.dumps(report, indent=1))
    for file, part in report.items():
        print(file)
        show(part["summary"])
    plotted = next(iter(runs_by_file.values()))
    if any(run["name"] in LINES for run in plotted):
        plot(plotted, out / "strength.png")
