"""The tables and plots of docs/results-hmat.md. Each function prints one and may save a plot."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from benchmarks import hmat_studies as studies
from benchmarks.arms import Arm, Result
from benchmarks.tables import lead, median_and_range, print_table, spread
from tf_teach.analysis.plots import plot_curves
from tf_teach.analysis.summary import controls_in
from tf_teach.runs import checkpoints

_BLOCK_CYCLES = 10


class Line(NamedTuple):
    """One advisor's results, by seed."""

    label: str
    scores: list[Result]
    curves: list[dict[str, list[float]]]

    def __getattr__(self, metric: str) -> list[float]:
        return [score[metric] for score in self.scores]


def one_box(root: Path) -> None:
    lines = _main_lines(root, studies.ONE_BOX, "AlwaysAdvise")
    lines += _lines(
        root,
        studies.NO_IMITATION,
        {"": "learned teacher, no imitation", "fixed_rule": "AlwaysAdvise, no imitation"},
    )
    lines += _lines(root, studies.SPARSE_NO_IMITATION, {"": "a third of goals, no imitation"})
    others = _baseline_lines(root, studies.PAPER, studies.LECTR)
    full_size = {"": "paper's HMAT, 2 × 400", "no_advice": "paper's loop, no advice, 2 × 400"}
    _compare([*lines, *others, *_lines(root, studies.PAPER_FULL_SIZE, full_size)])
    _oracle(root, studies.PAPER_FULL_SIZE)
    _plot(root / "hmat-one-box.png", [*lines[:3], *others], _oracle(root, studies.ONE_BOX))


def two_box(root: Path) -> None:
    lines = _main_lines(root, studies.TWO_BOX, "AdHocTd")
    lines += _lines(root, studies.TWO_BOX_NO_ADVICE, {"": "no advice, tuned apart"})
    lines += _baseline_lines(root, studies.TWO_BOX_PAPER, studies.TWO_BOX_LECTR)
    lines += _lines(root, studies.TWO_BOX_PRIMITIVE, {"": "our teacher, primitive actions"})
    _compare(lines)
    _plot(root / "hmat-two-box.png", lines, _oracle(root, studies.TWO_BOX))


def all_rules(root: Path) -> None:
    for main, best, arm in [
        (studies.ONE_BOX, "AlwaysAdvise", studies.ONE_BOX_RULES),
        (studies.TWO_BOX, "AdHocTd", studies.TWO_BOX_RULES),
    ]:
        learned, _, fixed = _main_lines(root, main, best)
        lines = [learned, *_rule_lines(root, arm, {"": arm.name.rpartition("-")[2]}, fixed)]
        _compare(lines)
        _plot(root / f"hmat-{main.name.replace('_', '-')}-rules.png", lines, _oracle(root, main))


def rotated(root: Path) -> None:
    labels = {"": "learned teacher", "no_advice": "no advice"}
    lines = _lines(root, studies.ROTATED, labels)
    lines += _lines(root, studies.ROTATED_RULE, {"": "random, rare and not imitated"})
    _compare(lines + _rule_lines(root, studies.ROTATED, {}))


def rotated_blind(root: Path) -> None:
    """Whether the teacher's gain needs the expert's knowledge."""
    lines = _lines(root, studies.ROTATED, {"": "from the proposal"})
    _compare(lines + _lines(root, studies.ROTATED_BLIND, {"": "from the observation alone"}))


def three_agents(root: Path) -> None:
    _compare(_main_lines(root, studies.THREE_AGENTS, "AlwaysAdvise"))
    _oracle(root, studies.THREE_AGENTS)


def transfer(root: Path) -> None:
    own, *controls = _main_lines(root, studies.TWO_BOX, "AdHocTd")
    labels = {"": "another seed's export", "new_knowledge": "its when, on these experts"}
    by_seed = [_lines(root, arm, labels) for arm in studies.transfer(root)]
    moved = [
        Line(lines[0].label, [line.scores[0] for line in lines], [])
        for lines in zip(*by_seed, strict=True)
    ]
    same_seeds = [Line(line.label, line.scores[: len(by_seed)], []) for line in (own, *controls)]
    _compare([*moved, *same_seeds])


def advice_used(root: Path) -> None:
    labels = {"": "no advice"} | {f"b{n}": f"early advising, budget {n}" for n in studies.BUDGETS}
    none, *early = _lines(root, studies.EARLY_BUDGETS, labels)
    learned = [_lines(root, studies.ONE_BOX, {"": "learned, no cost"})[0]]
    learned += [_lines(root, a, {"": f"learned, cost {c}"})[0] for c, a in studies.COSTS.items()]
    rows = [[x.label, f"{np.mean(x.advice):,.0f}", lead(x.auc, none.auc)] for x in early + learned]
    print_table(["advisor", "advice used", "AUC gain over no advice [95%]"], rows)
    figure = Figure(figsize=(6, 3.8), dpi=100, layout="constrained")
    axes = figure.subplots()
    for label, lines in {"early advising, by budget": early, "learned, by cost": learned}.items():
        gains = [np.subtract(line.auc[: len(none.auc)], none.auc) for line in lines]
        used = [np.mean(line.advice) for line in lines]
        axes.errorbar(used, np.mean(gains, 1), np.std(gains, 1), fmt="o-", capsize=3, label=label)
    axes.set(xscale="log", xlabel="advice used in a session", ylabel="AUC gain over no advice")
    axes.legend()
    figure.savefig(root / "hmat-advice-used.png")


def reward_correlation(root: Path) -> None:
    """The paper's Figure 5c, from the sessions that train the paper's teacher."""
    arm = studies.PAPER
    arm.results(root)
    figure = Figure(figsize=(9, 3.6), dpi=100, layout="constrained")
    panels, correlations = figure.subplots(1, 2), []
    for seed in arm.seeds:
        reward, distance = (
            _block_means(arm.folder(root, seed), metric)
            for metric in ("teacher_reward", "distance_to_teacher")
        )
        raw = (-distance, reward)
        # What all sessions share at one point in time is the trend.
        residual = tuple(x - x.mean(axis=0) for x in raw)
        averaged = tuple(x.mean(axis=0) for x in raw)
        pairs = (averaged, raw, residual)
        correlations.append([stats.pearsonr(x.ravel(), y.ravel())[0] for x, y in pairs])
        for axes, points in zip(panels, (raw, residual), strict=True):
            axes.scatter(*points, s=5, alpha=0.6)
    for axes, title in zip(panels, ("as measured", "time trend removed"), strict=True):
        axes.set(title=title, xlabel="minus distance to the expert", ylabel="teacher reward")
        axes.locator_params(nbins=5)
    figure.savefig(root / "hmat-reward-correlation.png")
    header = ["curves averaged over sessions", "each session's points", "time trend removed"]
    print_table(header, [[spread(column, 2) for column in zip(*correlations, strict=True)]])


def _block_means(run_folder: Path, metric: str) -> np.ndarray:
    """[sessions, blocks]."""
    checkpoint = checkpoints.load_latest(run_folder / "checkpoints")
    assert checkpoint
    logged = [
        values
        for tag, (_, values, *_) in checkpoint.history.items()
        if tag.startswith("teacher_training/") and tag.endswith(metric)
    ]
    return np.reshape(logged, (len(logged), -1, _BLOCK_CYCLES)).mean(axis=2)


def _lines(root: Path, arm: Arm, labels: dict[str, str]) -> list[Line]:
    """`labels` names the arm's controls, and its own advisor under ""."""
    results = arm.results(root)
    return [
        Line(
            label,
            [result[name] if name else result for result in results],
            [result["curves"][f"{name}/return".lstrip("/")] for result in results],
        )
        for name, label in labels.items()
    ]


def _main_lines(root: Path, arm: Arm, rule: str) -> list[Line]:
    return _lines(root, arm, {"": "learned teacher", "no_advice": "no advice", "fixed_rule": rule})


def _baseline_lines(root: Path, paper: Arm, lectr: Arm) -> list[Line]:
    return [
        *_lines(root, paper, {"": "paper's HMAT, 2 × 64", "no_advice": "paper's loop, no advice"}),
        *_lines(root, lectr, {"": "LeCTR-style teacher", "no_advice": "primitive MATD3"}),
    ]


def _rule_lines(root: Path, arm: Arm, own: dict[str, str], *more: Line) -> list[Line]:
    """The arm's rules, its `own` advisor if that is labelled, and `more`, best first."""
    names = controls_in(arm.results(root)[0]).keys() - {"no_advice", "oracle"}
    lines = _lines(root, arm, own | {name: name.replace("_", " ") for name in names})
    return sorted([*lines, *more], key=lambda line: -np.mean(line.auc))


def _oracle(root: Path, arm: Arm) -> float:
    returns = [result["oracle"]["final_return"] for result in arm.results(root)]
    print(f"Oracle: {spread(returns, 2)}, from {min(returns):.2f} to {max(returns):.2f}.\n")
    return float(np.mean(returns))


def _compare(lines: list[Line]) -> None:
    """Leads are the first line's, paired by seed."""
    header = [
        "",
        "seeds",
        "final return",
        "AUC",
        "episodes to target",
        "first row's AUC lead [95%]",
    ]
    rows = [
        [
            line.label,
            len(line.scores),
            spread(line.final_return, 2),
            spread(line.auc, 2),
            median_and_range(line.episodes_to_target),
            "" if line is lines[0] else lead(lines[0].auc, line.auc),
        ]
        for line in lines
    ]
    print_table(header, rows)
    print()


def _plot(path: Path, lines: list[Line], oracle: float) -> None:
    curves = {
        line.label: (
            np.array(line.curves[0]["episodes"]),
            np.array([curve["values"] for curve in line.curves]),
        )
        for line in lines
    }
    title = "Mean and standard deviation over seeds"
    plot_curves(path, curves, "return, unadvised", title, {"oracle": oracle})
