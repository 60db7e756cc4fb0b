"""Turns groups of runs into a table, plots, CSV, and JSON in marl-eval's layout."""

from __future__ import annotations

import csv
import dataclasses
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from tf_teach.analysis import marl_eval, statistics
from tf_teach.analysis.curves import shared_range
from tf_teach.analysis.groups import Group, curve_unit
from tf_teach.analysis.plots import Curves, plot_curves
from tf_teach.analysis.statistics import Estimate
from tf_teach.analysis.summary import null_means_never
from tf_teach.config.checks import suggestion
from tf_teach.errors import ConfigError
from tf_teach.runs.atomic import write_text

_COSTS = ("mean_steps", "advice")
_CURVES_A_PAGE = 12
_Value = TypeVar("_Value")


class Row(NamedTuple):
    """One group's IQM of one metric, and the probability that it improves on the baseline.

    A target that was never reached counts as infinite.
    """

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
        is_cost = metric in _COSTS or null_means_never(metric)
        sign, reference = -1 if is_cost else 1, scores[baseline].get(metric)
        possible = (0, 1) if metric == "success_rate" else (0 if is_cost else -np.inf, np.inf)
        for label in labels:
            if (values := scores[label].get(metric)) is None:
                continue
            better = None
            if reference is not None and label != baseline:
                better = statistics.probability_of_improvement(sign * values, sign * reference)
            iqm = statistics.interquartile_mean(values)
            # A method of one's own may use these names on another scale.
            if possible[0] <= values.min() and values.max() <= possible[1]:
                iqm = Estimate(*np.clip(iqm, *possible).tolist())
            rows.append(Row(label, metric, len(values), iqm, better))
    return Report(rows, baseline, warnings)


def write(report: Report, groups: list[Group], directory: Path) -> None:
    """Writes the report's files. Whatever one of them must leave out joins its warnings."""
    # On one line: only then does `json` use its compiled encoder.
    write_text(directory / "marl_eval.json", json.dumps(marl_eval.layout(groups, report.warnings)))
    unit = curve_unit(groups)
    for metric, lines in _lines(groups, unit, report.warnings).items():
        stem, pages = re.sub(r"[^A-Za-z0-9_]", "_", metric), _pages(lines, report.baseline)
        for number, page in enumerate(pages, 1):
            name = f"{stem}-{number}-of-{len(pages)}" if len(pages) > 1 else stem
            title = "Mean and standard deviation over seeds"
            plot_curves(directory / f"{name}.png", page, metric, title, xlabel=f"training {unit}")
    write_text(directory / "report.md", f"{report}\n")
    write_text(directory / "report.csv", _csv(report))


def _lines(groups: list[Group], unit: str, warnings: list[str]) -> dict[str, Curves]:
    """For each metric, each group's seeds on one grid, over the range that all of them cover."""
    lines: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]] = {}
    for group in groups:
        for metric, curves in _by_metric(x.curves for x in group.results.values()).items():
            if len(grid := shared_range(curves, unit)):
                values = np.array([curve.at(grid, unit) for curve in curves])
                lines.setdefault(metric, {})[group.label] = grid, values
            else:
                warnings.append(f"The {metric} of {group.label} has no plot: no range is shared.")
    return dict(lines)


def _pages(lines: Curves, baseline: str) -> list[Curves]:
    """Few enough curves to tell apart on each, the baseline's among them."""
    shared = [baseline] if baseline in lines else []
    rest = [label for label in lines if label != baseline]
    return [
        {label: lines[label] for label in [*shared, *rest[start : start + _CURVES_A_PAGE]]}
        for start in range(0, max(len(rest), 1), _CURVES_A_PAGE)
    ]


def _scores(group: Group) -> dict[str, np.ndarray]:
    scores = _by_metric(result.scores for result in group.results.values())
    return {metric: np.array(values, float) for metric, values in scores.items()}


def _by_metric(seeds: Iterable[dict[str, _Value]]) -> dict[str, list[_Value]]:
    """Each metric's values, from the seeds that have it."""
    values: dict[str, list[_Value]] = {}
    for seed in seeds:
        for metric, value in seed.items():
            values.setdefault(metric, []).append(value)
    return values


def _number(x: float) -> str:
    return "" if np.isnan(x) else "never" if x == np.inf else f"{x:.4g}"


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
        cells = [x if np.isfinite(x) else _number(x) for x in numbers]
        writer.writerow([as_text(row.group), as_text(row.metric), row.seeds, *cells])
    return buffer.getvalue()
