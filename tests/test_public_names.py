"""docs/public-names.txt lists what users may rely on."""

import inspect
import pkgutil
import re
from pathlib import Path

import gin

import tf_teach

ROOT = Path(__file__).parent.parent
LINES = (ROOT / "docs/public-names.txt").read_text().splitlines()
PYTHON = {line for line in LINES if line and line[0] not in "#@"}


def test_every_python_name_exists_and_the_package_offers_no_other():
    for name in PYTHON:
        assert pkgutil.resolve_name(name) is not None
    assert {name for name in PYTHON if name.count(".") == 1} == {
        f"tf_teach.{x}" for x in tf_teach.__all__
    }


def test_the_examples_and_the_manual_import_listed_names_only():
    texts = [path.read_text() for path in [*ROOT.glob("examples/*.py"), *ROOT.glob("docs/*.md")]]
    found = re.findall(
        r"^from ((?:tf_teach|environments)[\w.]*) import (.+)$", "\n".join(texts), re.M
    )
    used = {f"{module}.{name}" for module, names in found for name in names.split(", ")}
    assert used and used <= PYTHON


def test_the_gin_names_are_exactly_those_listed():
    for module in ("agents.teach", "hmat.experiment", "lala.experiment", "runs.job"):
        pkgutil.resolve_name(f"tf_teach.{module}")
    for module in ("box_push", "navigation", "from_pettingzoo"):
        pkgutil.resolve_name(f"environments.{module}")
    registered = {
        f"@{entry.name}"
        for _, entry in gin.config._REGISTRY.items()
        if inspect.unwrap(entry.wrapped).__module__.startswith(("tf_teach.", "environments."))
    }
    assert registered == {line for line in LINES if line.startswith("@")}
