"""A stored run keeps its settings as tf_teach's shipped configs and defaults change."""

import dataclasses
import importlib
import json

import gin
import pytest

from tf_teach.config import bindings, migration, origins
from tf_teach.config import files as config_files
from tf_teach.errors import ConfigError, RunFolderError
from tf_teach.runs import record
from tf_teach.runs.experiment import Experiment

FORMAT_1 = migration.Shipped.in_format_1()


class Method(Experiment):
    def tables(self):
        return {}

    def run(self, run):
        for step in run.steps("waiting", self.episodes):
            if (run.root_dir.parent / f"stop-at-{step}").exists():
                run.stop.set()
        return dataclasses.asdict(self)


@pytest.fixture
def install(project, tmp_path, monkeypatch):
    """Makes `Method`, with these defaults, and a gin file for it pass for tf_teach's own."""

    def install(text, **defaults):
        (tmp_path / "shipped/method.gin").write_text(f"train.experiment = @Method()\n{text}")
        fields = [(name, object, value) for name, value in defaults.items()]
        kind = dataclasses.make_dataclass("Method", fields, bases=(Method,))
        with gin.config.interactive_mode():
            gin.configurable("Method", "shipped")(kind)

    (tmp_path / "shipped").mkdir()
    (tmp_path / "shipped/reproducible.gin").write_text("train.replay = @InProcessReplay()")
    (tmp_path / "shipped/slow.gin").write_text("Method.rate = 0.0")
    monkeypatch.setattr(config_files, "SHIPPED", tmp_path / "shipped")
    of = origins.of
    monkeypatch.setattr(
        origins, "of", lambda x: origins.Origin.OURS if x.__name__ == "Method" else of(x)
    )
    project.write("main.gin", "include 'method.gin'\ninclude 'reproducible.gin'")
    install("Method.rate = 1.0", episodes=4, rate=0.5, gamma=0.9, width=8)
    return install


def as_format_1(root, monkeypatch):
    stored = record.Record.read(root)
    shipped = dataclasses.replace(stored.shipped, checked_effects=False)
    monkeypatch.setattr(migration.Shipped, "in_format_1", lambda: shipped)
    content = {"format_version": 1, "settings": stored.settings}
    (root / "settings.json").write_text(json.dumps(content))
    (root / "fingerprint.json").unlink()


@pytest.mark.parametrize("version", [1, 2])
def test_the_same_command_keeps_its_settings_and_any_other_is_refused(
    project, install, monkeypatch, capsys, version
):
    command = "Method.width = 16"
    project.interrupt(1, command)
    if version == 1:
        as_format_1(project.folder / "runs/run", monkeypatch)
    install("Method.rate = 2.0", episodes=5, rate=0.5, gamma=0.1, width=16, clip=True)
    monkeypatch.setitem(migration.ADDED, "Method", {"clip": False, "not_yet": 1})
    for params, files, message in [
        ([], [], "width was 16 and is now 8"),
        ([command, "Method.gamma = 0.1"], [], "gamma was 0.9 and is now 0.1"),
        ([command, "Method.clip = True"], [], "clip was False and is now True"),
        ([command], ["slow.gin"], "rate was 1.0 and is now 0.0"),
    ]:
        with pytest.raises(RunFolderError, match=f"another run: Method.{message}\\."):
            project.train(*params, files=["main.gin", *files])
    then = {"episodes": 4, "rate": 1.0, "gamma": 0.9, "width": 16, "clip": False}
    config = (project.folder / "runs/run/config.gin").read_text()
    project.write("old.gin", config)
    assert then.items() <= project.train(command).items()
    assert "from before method.gin changed" in capsys.readouterr().err
    assert then.items() <= project.train(files=["old.gin"], name="copy").items()
    longer = project.train(command, "Method.episodes = 9")
    assert (then | {"episodes": 9}).items() <= longer.items()
    now = {"episodes": 5, "rate": 2.0, "gamma": 0.1, "width": 16, "clip": True}
    assert now.items() <= project.train(command, name="new").items()


def test_a_binding_with_no_effect_does_not_stop_a_run_from_format_1(
    project, install, monkeypatch, capsys
):
    project.interrupt(0)
    with pytest.raises(ConfigError, match="no effect"):
        project.train("UNUSED = 1")
    as_format_1(project.folder / "runs/run", monkeypatch)
    project.interrupt(1, "UNUSED = 1")
    assert project.train("UNUSED = 1")["episodes"] == 4
    assert "UNUSED has no effect" in capsys.readouterr().err


def test_each_parameter_added_since_format_1_has_a_value_for_old_runs():
    for text in FORMAT_1.files.values():
        for line in text.splitlines():
            if line.startswith("import "):
                importlib.import_module(line.split()[1])
    missing = [
        f"{entry.name}.{parameter}"
        for selector, entry in gin.config._REGISTRY.items()
        for parameter in bindings.defaults(selector)
        if entry.name in FORMAT_1.defaults and parameter not in FORMAT_1.defaults_of(entry.name)
    ]
    # The first had no default, so every old run bound it. No run can bind the second.
    assert not set(missing) - {"PettingZoo.max_steps", "QTeam.learners"}, (
        "Add these to migration.ADDED."
    )
