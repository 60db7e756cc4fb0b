"""Writes run folders for reports to read."""

import json


def store(root, seed, summary, curves=None, settings=None, version=2, code=None):
    """`curves` maps a tag to its episodes, values and, optionally, steps."""
    root.mkdir(parents=True)
    curves = {"return": ([0, 30], [0.0, 1.0])} if curves is None else curves
    columns = ("episodes", "values", "steps")
    settings = settings or {"BoxPush.boxes": "1", "Hmat.student": root.parent.name}
    top = {"train.experiment": "@Hmat()", "train.seed": str(seed), "Hmat.environment": "@BoxPush()"}
    files = {
        "settings": {"settings": top | settings},
        "summary": {"seed": seed, "versions": {}, **summary},
        "curves": {"curves": {k: dict(zip(columns, x, strict=False)) for k, x in curves.items()}},
    }
    if code:
        files["fingerprint"] = {"parts": code}
    for name, content in files.items():
        (root / f"{name}.json").write_text(json.dumps({"format_version": version, **content}))
    return root


def figures(report):
    """The number of seeds and the IQM, by group and metric."""
    return {(row.group, row.metric): (row.seeds, row.iqm.value) for row in report.rows}
