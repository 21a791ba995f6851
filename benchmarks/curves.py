"""Draws the learning curves of some runs, a panel each."""

from pathlib import Path

import matplotlib.pyplot as plt
import tyro

from muzero_jax.training.storage.metrics import read_metrics
from muzero_jax.training.storage.run_folder import RunFolder

COLUMNS = 3
CURVES = {
    "train_return": ("while exploring", "-", "0.65"),
    "eval_return": ("evaluation", "o-", "C0"),
}


def main(runs: list[Path], /, out: Path = Path("curves.png")):
    rows = -(-len(runs) // COLUMNS)
    figure = plt.figure(figsize=(3.6 * COLUMNS, 2.7 * rows), layout="constrained")
    for index, run in enumerate(runs):
        lines, axes = read_metrics(RunFolder.at(run)), figure.add_subplot(rows, COLUMNS, index + 1)
        for metric, (label, style, colour) in CURVES.items():
            if points := [(x["env_steps"] / 1000, x[metric]) for x in lines if metric in x]:
                axes.plot(
                    *zip(*points, strict=True), style, color=colour, label=label, markersize=3
                )
        axes.set_title(f"{run.name}, {lines[-1]['seconds'] / 60:.0f} min", parse_math=False)
        axes.set(xlabel="thousands of environment steps", ylabel="return", xlim=0)
        axes.legend(frameon=False, loc="lower right")
    figure.savefig(out, dpi=80)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
