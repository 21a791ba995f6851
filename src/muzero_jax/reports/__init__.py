"""One HTML file on what some runs have learned. See docs/reports.md."""

from muzero_jax.reports.writing import write_report

__all__ = ["write_report"]
