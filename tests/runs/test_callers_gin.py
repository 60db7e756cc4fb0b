"""A user's own gin state, names and errors."""

import importlib
import shutil
import sys

import gin
import pytest
from absl import flags

import tf_teach
from tf_teach.errors import ConfigError, RunFolderError
from tf_teach.runs import building

OWN = """
import gin
@gin.configurable
def train(rate=0.0, seed=0): return rate
@gin.configurable
def reward(): return train()
@gin.configurable
def plot(colour="red"): return colour
"""


def test_the_callers_bindings_survive_and_apply_to_their_own_code_alone(project):
    project.write("own.py", OWN)
    sys.path.append(str(project.folder))
    own = importlib.import_module("own")
    gin.parse_config("RATE = 3.0\nown.train.rate = %RATE\nplot.colour = 'blue'")
    gin.parse_config("tf_teach.train.seed = 9")
    gin.finalize()
    before = gin.config_str()
    with gin.config_scope("callers"):
        summary = project.train("Adding.reward = @reward")
    with pytest.raises(ConfigError):
        project.train("Adding.no_such = 1")
    assert (summary["final_return"], summary["seed"]) == (3, 0)
    config = (project.folder / "runs/run/config.gin").read_text()
    assert "RATE = 3.0" in config
    assert "blue" not in config
    assert (gin.config_str(), gin.config_is_locked(), own.plot()) == (before, True, "blue")


def test_a_users_train_is_told_from_ours_and_changes_no_stored_run(project):
    first = project.train()
    project.write("own.py", OWN)
    project.configure("import own")
    assert project.train() == first
    params = ["Adding.reward = @reward", "train.rate = 2.0", "train.seed = 4"]
    summary = project.train(*params, name="own")
    assert (summary["final_return"], summary["seed"]) == (2, 4)
    assert project.train(files=["runs/own/config.gin"], name="own") == summary


def test_dynamic_registration_trains_repeats_and_extends(project):
    project.write("plain.py", "def reward(size=1.0): return size")
    project.write(
        "main.gin",
        """
        from __gin__ import dynamic_registration
        import adding
        import plain as p
        include 'reproducible.gin'
        train.experiment = @adding.Adding()
        adding.Adding.reward = @p.reward
        p.reward:
            size = 2.0
        """,
    )
    first = project.train()
    assert first["final_return"] == 2
    assert project.train(files=["runs/run/config.gin"]) == first
    with pytest.raises(RunFolderError, match=r"reward\.size was 2\.0 and is now 3\.0"):
        project.train("reward.size = 3.0")
    assert project.train("Adding.episodes = 8")["final_return"] == 3


def test_a_runs_config_finds_its_modules_after_the_run_or_the_project_moves(project, tmp_path):
    def forget_path():
        project.restart()
        sys.path[:] = [x for x in sys.path if not x.startswith(str(tmp_path))]

    project.train()
    shutil.copytree(project.folder / "runs/run", tmp_path / "elsewhere")
    forget_path()
    assert tf_teach.train(tmp_path / "elsewhere/config.gin").summary["final_return"] == 1
    forget_path()
    project.folder = project.folder.rename(tmp_path / "it's moved")
    assert project.train(files=["runs/run/config.gin"], name="again")["final_return"] == 1


def test_a_runs_environment_is_built_from_anywhere_and_takes_only_useful_params(
    project, tmp_path, monkeypatch
):
    project.write("tasks/own.py", "from examples.rendezvous import Rendezvous")
    project.write(
        "holding.py",
        """
        import adding, gin
        @gin.configurable
        class Holding(adding.Adding):
            def __init__(self, environment):
                super().__init__()
                environment.close()
        """,
    )
    project.configure(
        """
        import environments.from_pettingzoo
        import holding
        train.experiment = @Holding()
        Holding.environment = @near/PettingZoo()
        PettingZoo.factory = 'project/tasks/own.py:Rendezvous'
        PettingZoo.max_steps = 5
        """
    )
    project.train()
    project.restart()
    sys.path[:] = [x for x in sys.path if not x.startswith(str(tmp_path))]
    monkeypatch.chdir(tmp_path / "cache")
    config = [project.folder / "runs/run/config.gin"]
    with gin.config.interactive_mode():
        environment = building.build_environment(config, ["near/PettingZoo.max_steps = 7"])
    environment.close()
    assert environment.spec.max_steps == 7
    with pytest.raises(ConfigError, match=r"mean 'near/PettingZoo\.max_steps'"):
        building.build_environment(config, ["PettingZoo.max_steps = 7"])


def test_a_module_that_gin_imports_may_read_its_own_flags(project, monkeypatch):
    module = """
    import argparse, gin
    from absl import flags
    parser = argparse.ArgumentParser()
    parser.add_argument("--length", type=int, default=4)
    LENGTH, SCALE = parser.parse_args().length, flags.DEFINE_integer("own_scale", 10, "")
    AT_IMPORT = SCALE.value
    @gin.configurable
    def reward(): return float(LENGTH * SCALE.value + AT_IMPORT)
    """
    project.write("own.py", module)
    project.configure("import own\nAdding.reward = @reward")
    monkeypatch.setattr(sys, "argv", ["script.py", "--gin_file=main.gin"])
    monkeypatch.setitem(vars(flags.FLAGS), "__flags_parsed", False)
    assert project.train()["final_return"] == 50
    flags.FLAGS.own_scale = 20
    with pytest.raises(RunFolderError, match=r"a change to own\.SCALE"):
        project.train()
    del flags.FLAGS.own_scale


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("\n1 / 0", r"main\.gin, line 4: .*own\.py, line 2: ZeroDivisionError"),
        ("\n\ndef (", r"own\.py, line 3: SyntaxError"),
        ("import no_such", r"own\.py, line 1: ModuleNotFoundError: .*no_such"),
        ("import sys\nsys.exit(3)", r"own\.py, line 2"),
        ("import gin\n@gin.configurable\ndef make():\n  int('x')", r"own\.py, line 4: ValueError"),
        ("import gin\n@gin.configurable\ndef make():\n  open('x')", r"own\.py, line 4: FileNot"),
    ],
)
def test_an_error_in_the_users_code_names_their_file_and_line(project, code, message):
    project.write("own.py", code)
    project.configure("import own\nAdding.reward = @make()")
    with pytest.raises(ConfigError, match=message) as error:
        project.train()
    assert "\n" not in str(error.value)
