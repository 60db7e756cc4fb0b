import csv
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tf_teach
from tests.analysis.stored_runs import figures, store
from tf_teach.analysis import groups, marl_eval
from tf_teach.analysis import report as reporting
from tf_teach.runs import record

LALA = {"train.experiment": "@Lala()", "Lala.environment": "@Navigation()"}


@pytest.fixture
def plotted(monkeypatch):
    """The lines and the x label of each plot, by metric."""
    plots = {}

    def plot(path, lines, metric, title, xlabel):
        plots[metric] = lines, xlabel

    monkeypatch.setattr(reporting, "plot_curves", plot)
    return plots


def test_many_groups_are_plotted_on_several_pages(tmp_path):
    for group in range(14):
        store(tmp_path / f"runs/config{group}/seed0", 0, {"auc": group})
    tf_teach.report(tmp_path / "runs", out_dir=tmp_path)
    assert {x.name for x in tmp_path.glob("*.png")} == {"return-1-of-2.png", "return-2-of-2.png"}


def test_runs_become_a_table_plots_and_csv(tmp_path):
    hostile = "=SUM(A1)|<b>$x^$"
    for seed in range(5):
        good = {"auc": 10.0 + seed, "episodes_to_target": 1 + seed, "no_advice": {"auc": seed}}
        store(tmp_path / f"runs/good/seed{seed}", seed, good | {"steps": {"learning": 9}})
        bad = {"auc": seed - 10.0, "episodes_to_target": None}
        store(tmp_path / f"runs/{hostile}/seed{seed}", seed, bad)
    report = tf_teach.report(tmp_path / "runs", out_dir=tmp_path / "out")
    rows = {(row.group, row.metric): row for row in report.rows}
    assert (report.warnings, report.baseline) == ([], "good: no_advice")
    assert {row.group for row in report.rows} == {"good", "good: no_advice", hostile}
    assert figures(report)["good", "auc"] == (5, 12)
    assert rows["good", "auc"].improvement.value == 1
    assert rows["good", "episodes_to_target"].iqm.low == 0
    assert rows[hostile, "auc"].improvement.value == 0
    assert r"| =SUM(A1)\|\<b\>$x^$ | 5 | never [never, never] |" in str(report)

    table = list(csv.DictReader((tmp_path / "out/report.csv").read_text().splitlines()))
    assert (table[0]["runs"], table[0]["iqm"]) == (f"'{hostile}", "-8.0")
    assert Image.open(tmp_path / "out/return.png").width > 500

    sooner = tf_teach.report(tmp_path / "runs", baseline=hostile).rows[-1]
    assert (*sooner[:2], sooner.improvement.value) == ("good", "episodes_to_target", 1)


def test_it_warns_when_runs_are_not_comparable(tmp_path):
    store(tmp_path / "a/seed0", 0, {"auc": 1})
    store(tmp_path / "a/copy", 0, {"auc": 1})
    store(tmp_path / "b/seed0", 0, {}, {"return": ([0, 60], [0, 1])}, {"BoxPush.boxes": "2"})
    (store(tmp_path / "b/seed1", 1, {}) / "summary.json").unlink()
    warnings = " ".join(tf_teach.report(tmp_path).warnings)
    for doubt in ("environments differ", "episodes differ", "1 seed", "not finished", "already"):
        assert doubt in warnings
    with pytest.raises(tf_teach.UserError, match="No runs are labelled"):
        tf_teach.report(tmp_path, baseline="c")
    with pytest.raises(tf_teach.UserError, match="No finished run"):
        tf_teach.report(tmp_path / "b/seed1")


def test_lalas_lowest_return_of_format_1_is_never_pooled_with_a_mean(tmp_path, plotted):
    old = {"final_return": -12, "mean_steps": 5}
    first = store(tmp_path / "a/seed0", 0, old, {"return": ([8], [-12])}, LALA, version=1)
    new = {"final_return": -7, "lowest_return": -14, "mean_steps": 7}
    curves = {"return": ([8], [-7]), "lowest_return": ([8], [-14])}
    store(tmp_path / "a/seed1", 1, new, curves, record.settings(first))
    report = tf_teach.report(tmp_path, out_dir=tmp_path)
    assert figures(report) == {
        ("a", "lowest_return"): (2, -13),
        ("a", "mean_steps"): (2, 6),
        ("a", "final_return"): (1, -7),
    }
    assert f"final_return of a is without {tmp_path}/a/seed0" in " ".join(report.warnings)
    assert plotted["return"][0]["a"][1].tolist() == [[-7]]
    assert plotted["lowest_return"][0]["a"][1].tolist() == [[-12], [-14]]


def test_both_formats_of_another_method_are_pooled_whichever_starts_scored_them(tmp_path):
    store(tmp_path / "a/seed0", 0, {"final_return": 1}, None, {"Session.cycles": "9"}, version=1)
    today = {"Session.cycles": "9", "Session.report_seed": "None"}
    store(tmp_path / "a/seed1", 1, {"final_return": 3}, None, today)
    assert figures(tf_teach.report(tmp_path)) == {("a", "final_return"): (2, 2)}


def test_runs_whose_code_differs_are_not_pooled(tmp_path):
    codes = [{"task.py": "1"}, {"task.py": "1", "map.csv": "1"}, {"task.py": "1", "map.csv": "2"}]
    for seed, code in enumerate(codes):
        store(tmp_path / f"a/seed{seed}", seed, {"auc": seed}, code=code)
    report, apart = tf_teach.report(tmp_path), str(tmp_path / "a/seed2")
    assert figures(report) == {("a", "auc"): (2, 0.5), (apart, "auc"): (1, 2)}
    assert f"{apart} is not pooled with a: they differ in map.csv." in report.warnings


def test_an_extended_seed_is_plotted_beside_a_fresh_one(tmp_path, plotted):
    extended = store(tmp_path / "a/seed0", 0, {}, {"return": ([0, 10, 15, 20], [0, 1, 5, 2])})
    (extended / "summary-1.json").write_text("{}")
    store(tmp_path / "a/seed1", 1, {}, {"return": ([0, 10, 20], [0, 2, 4])})
    assert f"{extended}, extended" in " ".join(tf_teach.report(tmp_path, out_dir=tmp_path).warnings)
    np.testing.assert_equal(
        plotted["return"],
        ({"a": ([0, 10, 15, 20], [[0, 1, 5, 2], [0, 2, 3, 4]])}, "training episodes"),
    )


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([0, 50, 100], (([0, 40, 50, 100], [[0, 4, 5, 6], [0, 2, 2.5, 5]]), "training steps")),
        ([None, 50, 100], (([0, 1], [[5, 6], [0, 2]]), "training episodes")),
    ],
)
def test_a_budget_in_steps_is_plotted_by_steps_if_all_have_them(tmp_path, plotted, steps, expected):
    budget = {"Session.steps": "100"}
    store(tmp_path / "a/seed0", 0, {}, {"return": ([0, 0, 1], [0, 5, 6], steps)}, budget)
    store(tmp_path / "a/seed1", 1, {}, {"return": ([0, 1, 2], [0, 2, 6], [0, 40, 120])}, budget)
    tf_teach.report(tmp_path, out_dir=tmp_path)
    lines, xlabel = plotted["return"]
    np.testing.assert_equal((lines["a"], xlabel), expected)


def places(content, path=()):
    """The path to every value in a JSON document."""
    for key, x in content.items() if isinstance(content, dict) else enumerate(content):
        yield (*path, key)
        if isinstance(x, dict | list):
            yield from places(x, (*path, key))


@settings(max_examples=150)
@given(
    st.sampled_from(["summary", "curves", "settings"]),
    st.sampled_from(["delete", None, float("nan"), float("inf"), [], {}]),
    st.data(),
)
def test_a_damaged_value_changes_no_figure_unless_its_run_is_named(name, damage, data):
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(3):
            summary = {"auc": 7, "final_return": 7, "no_advice": {"auc": 7}}
            curves = dict.fromkeys(["return", "no_advice/return"], ([0, 30], [7, 7]))
            store(Path(scratch, f"a/seed{seed}"), seed, summary, curves)
        path = Path(scratch, f"a/seed{data.draw(st.integers(0, 2))}/{name}.json")
        content = inner = json.loads(path.read_text())
        *parents, key = data.draw(st.sampled_from(list(places(content))))
        for parent in parents:
            inner = inner[parent]
        if damage == "delete":
            del inner[key]
        else:
            inner[key] = damage
        path.write_text(json.dumps(content))
        report, (found, _) = tf_teach.report(scratch), groups.collect([Path(scratch)])
    json.dumps(marl_eval.layout(found, []), allow_nan=False)
    assert {row.iqm.value for row in report.rows} == {7}
    curves = [x.curves["return"] for g in found for x in g.results.values() if x.curves]
    assert all(curve.values.tolist() == [7, 7] for curve in curves)
    if [row.seeds for row in report.rows] != [3, 3, 3] or len(curves) < 6:
        assert any(str(path.parent) in x or "not pooled" in x for x in report.warnings)


def test_teach_runs_are_told_apart_by_task_and_compared_by_steps(tmp_path):
    for name, agents in (("small", 3), ("large", 5)):
        settings = {
            "train.experiment": "@Teach()",
            "Teach.environment": "'mpe2.spread:make'",
            "Teach.arguments": f"{{'N': {agents}}}",
            "Teach.max_steps": "None",
            "Teach.steps": "900",
        }
        curves = {"return": ([0, 30], [0.0, 1.0], [0, 900])}
        store(tmp_path / f"runs/mine_{name}", 0, {"final_return": 1.0}, curves, settings)
    report = tf_teach.report(tmp_path / "runs", out_dir=tmp_path / "report")
    assert any("the environments differ" in text for text in report.warnings)
    tasks = json.loads((tmp_path / "report/marl_eval.json").read_text())["mpe2.spread:make"]
    assert set(tasks) == {f"mpe2.spread:make(arguments={{'N': {n}}})" for n in (3, 5)}
    assert all(x["mine"]["seed_0"]["step_2"]["step_count"] == 900 for x in tasks.values())
