"""Turns groups of runs into a table, plots, CSV, and JSON in marl-eval's layout."""

from __future__ import annotations

import csv
import dataclasses
import io
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tf_teach.analysis import statistics
from tf_teach.analysis.groups import Group
from tf_teach.analysis.plots import Curves, plot_curves
from tf_teach.analysis.statistics import Estimate
from tf_teach.config.checks import suggestion
from tf_teach.errors import ConfigError
from tf_teach.runs.atomic import write_text

_LOWER_IS_BETTER = ("episodes_to_target", "mean_steps", "advice")
_CURVES_A_PAGE = 12
_NEVER = 1e30  # Stands for a target that was never reached, so that such runs still rank last.


class Row(NamedTuple):
    """One group's IQM of one metric, and the probability that it improves on the baseline."""

    group: str
    metric: str
    seeds: int
    iqm: Estimate
    improvement: Estimate | None


@dataclasses.dataclass(frozen=True)
class Report:
    """A comparison. Print it for the Markdown table and the warnings."""

    rows: list[Row]
    baseline: str
    warnings: list[str]

    def __str__(self) -> str:
        lines = [
            f"| metric | runs | seeds | IQM [95%] | P(better than {_markdown(self.baseline)}) |",
            "|---|---|---|---|---|",
        ]
        for row in self.rows:
            cells = [_markdown(row.metric), _markdown(row.group), str(row.seeds), _text(row.iqm)]
            lines.append(f"| {' | '.join(cells)} | {_text(row.improvement)} |")
        return "\n".join([*lines, *(f"\nWarning: {_markdown(text)}" for text in self.warnings)])


def compare(groups: list[Group], baseline: str | None, warnings: list[str]) -> Report:
    """The baseline is a group's label; by default a no-advice control, or else the first group."""
    labels = [group.label for group in groups]
    if baseline is None:
        baseline = [*(x for x in labels if x.endswith("no_advice")), *labels][0]
    if baseline not in labels:
        raise ConfigError(f"No runs are labelled '{baseline}'.{suggestion(baseline, labels)}")
    scores = {group.label: _scores(group) for group in groups}
    rows = []
    for metric in dict.fromkeys(name for each in scores.values() for name in each):
        sign, reference = -1 if metric in _LOWER_IS_BETTER else 1, scores[baseline].get(metric)
        for label in labels:
            if (values := scores[label].get(metric)) is None:
                continue
            better = None
            if reference is not None and label != baseline:
                better = statistics.probability_of_improvement(sign * values, sign * reference)
            rows.append(
                Row(label, metric, len(values), statistics.interquartile_mean(values), better)
            )
    return Report(rows, baseline, warnings)


def write(report: Report, groups: list[Group], directory: Path) -> None:
    write_text(directory / "report.md", f"{report}\n")
    write_text(directory / "report.csv", _csv(report))
    # On one line: only then does `json` use its compiled encoder.
    write_text(directory / "marl_eval.json", json.dumps(_marl_eval(groups)))
    curves: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]] = {}
    for group in groups:
        results = list(group.results.values())
        for metric, curve in results[0].curves.items():
            values = np.array([result.curves[metric]["values"] for result in results])
            curves.setdefault(metric, {})[group.label] = np.array(curve["episodes"]), values
    for metric, lines in curves.items():
        stem, pages = re.sub(r"[^A-Za-z0-9_]", "_", metric), _pages(lines, report.baseline)
        for number, page in enumerate(pages, 1):
            name = f"{stem}-{number}-of-{len(pages)}" if len(pages) > 1 else stem
            title = "Mean and standard deviation over seeds"
            plot_curves(directory / f"{name}.png", page, metric, title)


def _pages(lines: Curves, baseline: str) -> list[Curves]:
    """Few enough curves to tell apart on each, the baseline's among them."""
    shared = [baseline] if baseline in lines else []
    rest = [label for label in lines if label != baseline]
    return [
        {label: lines[label] for label in [*shared, *rest[start : start + _CURVES_A_PAGE]]}
        for start in range(0, max(len(rest), 1), _CURVES_A_PAGE)
    ]


def _scores(group: Group) -> dict[str, np.ndarray]:
    results = [result.scores for result in group.results.values()]
    return {
        metric: np.array(
            [_NEVER if scores[metric] is None else scores[metric] for scores in results]
        )
        for metric in results[0]
    }


def _number(x: float) -> str:
    return "" if np.isnan(x) else "never" if x > _NEVER**0.5 else f"{x:.4g}"


def _text(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    value, low, high = map(_number, estimate)
    return f"{value} [{low}, {high}]" if low else value


def _markdown(text: str) -> str:
    # An underscore within a word marks nothing, and is in most names.
    return re.sub(r"([\\`*\[\]<>|&~]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _csv(report: Report) -> str:
    def as_text(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    estimates = [f"{name}{end}" for name in ("iqm", "p_better") for end in ("", "_low", "_high")]
    writer.writerow(["runs", "metric", "seeds", *estimates])
    for row in report.rows:
        numbers = [*row.iqm, *(row.improvement or [np.nan] * 3)]
        cells = [x if abs(x) < _NEVER**0.5 else _number(x) for x in numbers]
        writer.writerow([as_text(row.group), as_text(row.metric), row.seeds, *cells])
    return buffer.getvalue()


def _marl_eval(groups: list[Group]) -> dict[str, Any]:
    """environment -> task -> algorithm -> run -> step. `step_count` counts training episodes."""
    data: dict[str, Any] = {}
    for group in groups:
        for seed, result in group.results.items():
            if not result.curves:
                continue
            steps: dict[str, dict[str, Any]] = {}
            for metric, curve in result.curves.items():
                for index, point in enumerate(zip(curve["episodes"], curve["values"], strict=True)):
                    step = steps.setdefault(f"step_{index + 1}", {"step_count": point[0]})
                    step[metric] = [point[1]]
            steps["absolute_metrics"] = {m: c["values"][-1:] for m, c in result.curves.items()}
            task = data.setdefault(group.task.partition("(")[0], {}).setdefault(group.task, {})
            task.setdefault(group.label, {})[f"seed_{seed}"] = steps
    return data
