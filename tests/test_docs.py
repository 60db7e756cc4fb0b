"""Runs the manual's Python samples, shrunk."""

import functools
import re
from pathlib import Path

import gin
import numpy as np
import tensorflow as tf

import tf_teach
from environments.interface import BatchedEnvironment, TeamSpec
from tf_teach.cluster import trial

DOCS = Path(__file__).parent.parent / "docs"
MIRROR = Path(__file__).parent / "data/mirror.gin"


def sample(page, number=0):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[number]


def test_the_batched_environment_learns(tmp_path):
    names = {"gin": gin, "np": np, "tf": tf, "TeamSpec": TeamSpec, "__name__": __name__}
    exec(sample("own-environment.md"), names | {"BatchedEnvironment": BatchedEnvironment})
    params = ["Matd3Training.environment = @Drift()", "Matd3Training.episodes = 1920"]
    summary = tf_teach.train("parts/matd3.gin", gin_params=params, root_dir=tmp_path).summary
    assert summary["final_return"] > -2 > -4 > summary["random_policy"]["final_return"]


def test_the_notebook_trains_evaluates_sweeps_and_reports(tmp_path, monkeypatch, capsys):
    def train_here(self, token, working_folder):
        """One real run a sweep is enough: the other sweep tests start processes."""
        if self.seed == 0 and self.gin_params == ("student/Td3.imitation=0.0",):
            options = {"gin_params": self.gin_params, "root_dir": self.root_dir}
            tf_teach.train(*self.gin_files, **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trial.Trial, "run", train_here)
    monkeypatch.setattr(tf_teach, "sweep", functools.partial(tf_teach.sweep, workers=1))
    # A file in the working folder is found before the shipped one of that name.
    small = f"include '{MIRROR}'\nHmat.controls = {{'no_advice': @NoAdvice()}}"
    Path("hmat_one_box.gin").write_text(small)
    exec(sample("python-api.md", 1), {})
    shown = capsys.readouterr().out
    assert "'episodes': 200" in shown
    assert "| auc | hmat_one_box,student_Td3.imitation=0.0: no_advice | 1 |" in shown
    assert Path("report/report.csv").exists()
