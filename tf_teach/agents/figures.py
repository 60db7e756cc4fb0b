"""What the learning curves and summaries of all experiments have in common."""

from __future__ import annotations

import numpy as np

from tf_teach.compute.seeds import derive_seed
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.run import Run


def starts_seed(run: Run, report_seed: int | str | None) -> np.ndarray:
    """Decides the starts. By default each run has its own, so a setting that was chosen on some
    seeds is never reported on the starts that chose it.
    """
    return run.seed_for("evaluation starts") if report_seed is None else derive_seed(report_seed)


def return_figures(mean_return: float, agents: int) -> dict[str, float]:
    """A summary's names for a return that is averaged over the agents."""
    return {"final_return": mean_return, "team_return": agents * mean_return}


def returns_of(scores: Scores) -> dict[str, float]:
    return return_figures(scores.mean_return, scores.returns.shape[1])


def is_better(scores: Scores, other: Scores) -> bool:
    """Whether the mean return is higher, by more than twice the difference's standard error."""
    each = [x.returns.mean(axis=1, dtype=float) for x in (scores, other)]
    error = np.sqrt(sum(x.var() / max(len(x) - 1, 1) for x in each))
    return bool(scores.mean_return - other.mean_return > 2 * error)


def step_counts(learning: float, evaluation: float, pretraining: float) -> dict[str, int | None]:
    """A summary's `steps`."""
    counts = {"learning": learning, "evaluation": evaluation, "pretraining": pretraining}
    return {name: None if np.isnan(x) else int(x) for name, x in counts.items()}
