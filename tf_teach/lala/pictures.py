"""A run's plots."""

from __future__ import annotations

from tf_teach.analysis.plots import plot_curves
from tf_teach.runs.run import Run

_PLOTS = {
    "success": ("success rate", {"greedy team": "curve/success"}),
    "steps": ("mean steps", {"greedy team": "curve/steps"}),
    "return": ("return", {"mean": "curve/return", "lowest agent": "curve/lowest_return"}),
    "conflicts": (
        "share of agents in conflict",
        {"agents": "conflict_rate/agents", "advice": "conflict_rate/advice"},
    ),
}


def save_plots(run: Run, unit: str) -> None:
    """One PNG for each group of metrics that the run logged."""
    for name, (ylabel, tags) in _PLOTS.items():
        curves = {label: run.history(tag) for label, tag in tags.items()}
        if logged := {label: curve for label, curve in curves.items() if len(curve[0])}:
            plot_curves(run.root_dir / f"{name}.png", logged, ylabel, xlabel=f"training {unit}")
