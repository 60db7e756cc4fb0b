import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

import tf_teach
from tf_teach.analysis import statistics


def fake_run(root, seed, score, control=None, boxes=1, length=30, reached=12):
    root.mkdir(parents=True)
    settings = {
        "train.experiment": "@Hmat()",
        "train.seed": str(seed),
        "Hmat.environment": "@BoxPush()",
        "BoxPush.boxes": str(boxes),
        "Hmat.student": root.parent.name,
    }
    curve = {"episodes": [0, length], "values": [0.0, score]}
    summary = {"seed": seed, "versions": {}, "auc": score, "episodes_to_target": reached}
    curves = {"return": curve}
    if control is not None:
        summary["no_advice"], curves["no_advice/return"] = {"auc": control}, curve
    files = {"settings": {"settings": settings}, "summary": summary, "curves": {"curves": curves}}
    for name, content in files.items():
        (root / f"{name}.json").write_text(json.dumps({"format_version": 1, **content}))


def test_statistics_by_hand():
    assert statistics.interquartile_mean(np.array([-99, 0, 1, 2, 3, 6, 7, 99])).value == 3
    better = statistics.probability_of_improvement(np.array([1, 3]), np.array([0, 1, 5]))
    assert better.value == pytest.approx((1 + 0.5 + 2) / 6)
    assert np.isnan(statistics.interquartile_mean(np.array([4.0])).low)


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=9))
def test_an_interval_is_seeded_and_lies_within_the_scores(scores):
    estimate = statistics.interquartile_mean(np.array(scores, float))
    assert estimate == statistics.interquartile_mean(np.array(scores, float))
    assert min(scores) <= estimate.low <= estimate.value <= estimate.high <= max(scores)


@given(*[st.lists(st.integers(-5, 5), min_size=2, max_size=9)] * 2)
def test_intervals_are_those_of_scipys_bootstrap(scores, baseline):
    def trimmed(x, axis):
        return stats.trim_mean(x, 0.25, axis=axis)

    def wins(x, y, axis):
        x, y = x[..., :, None], y[..., None, :]
        return ((x > y) + (x == y) / 2).mean(axis=(-2, -1))

    x, y = np.array(scores, float), np.array(baseline, float)
    for ours, theirs, samples in [
        (statistics.interquartile_mean, trimmed, [x]),
        (statistics.probability_of_improvement, wins, [x, y]),
    ]:
        result = stats.bootstrap(samples, theirs, n_resamples=5000, method="percentile", rng=0)
        assert ours(*samples)[1:] == pytest.approx(tuple(result.confidence_interval))


def test_many_groups_are_plotted_on_several_pages(tmp_path):
    for group in range(14):
        fake_run(tmp_path / f"runs/config{group}/seed0", 0, float(group))
    tf_teach.report(tmp_path / "runs", out_dir=tmp_path)
    assert {x.name for x in tmp_path.glob("*.png")} == {"return-1-of-2.png", "return-2-of-2.png"}


def test_runs_become_a_table_plots_csv_and_marl_eval_json(tmp_path):
    hostile = "=SUM(A1)|<b>$x^$"
    for seed in range(5):
        fake_run(tmp_path / f"runs/good/seed{seed}", seed, 10.0 + seed, control=seed)
        fake_run(tmp_path / f"runs/{hostile}/seed{seed}", seed, seed - 10.0, reached=None)
    report = tf_teach.report(tmp_path / "runs", out_dir=tmp_path / "out")
    rows = {(row.group, row.metric): row for row in report.rows}
    assert (report.warnings, report.baseline) == ([], "good: no_advice")
    assert (rows["good", "auc"].iqm.value, rows["good", "auc"].seeds) == (12, 5)
    assert rows["good", "auc"].improvement.value == 1
    assert rows[hostile, "auc"].improvement.value == 0
    assert r"| =SUM(A1)\|\<b\>$x^$ | 5 | never [never, never] |" in str(report)

    table = list(csv.DictReader((tmp_path / "out/report.csv").read_text().splitlines()))
    assert (table[0]["runs"], table[0]["iqm"]) == (f"'{hostile}", "-8.0")
    run = json.loads((tmp_path / "out/marl_eval.json").read_text())
    assert run["BoxPush"]["BoxPush(boxes=1)"]["good"]["seed_1"] == {
        "step_1": {"step_count": 0, "return": [0.0]},
        "step_2": {"step_count": 30, "return": [11.0]},
        "absolute_metrics": {"return": [11.0]},
    }
    assert Image.open(tmp_path / "out/return.png").width > 500

    sooner = tf_teach.report(tmp_path / "runs", baseline=hostile).rows[-1]
    assert (sooner.group, sooner.metric, sooner.improvement.value) == (
        "good",
        "episodes_to_target",
        1,
    )


def test_it_warns_when_runs_are_not_comparable(tmp_path):
    fake_run(tmp_path / "a/seed0", 0, 1.0)
    fake_run(tmp_path / "a/copy", 0, 1.0)
    fake_run(tmp_path / "b/seed0", 0, 1.0, boxes=2, length=60)
    fake_run(tmp_path / "b/seed1", 1, 1.0)
    (tmp_path / "b/seed1/summary.json").unlink()
    warnings = " ".join(tf_teach.report(tmp_path).warnings)
    for doubt in (
        "environments differ",
        "episodes differ",
        "1 seed",
        "not finished",
        "already has",
    ):
        assert doubt in warnings
    with pytest.raises(tf_teach.UserError, match="No runs are labelled"):
        tf_teach.report(tmp_path, baseline="c")
    with pytest.raises(tf_teach.UserError, match="No finished run"):
        tf_teach.report(tmp_path / "b/seed1")
