"""A stored result is reused only if the code and data behind it are the same."""

import shutil
import sys
import types

import gin
import numpy as np
import pytest
import tensorflow as tf

import tf_teach
from tf_teach.cluster.trial import Trial
from tf_teach.errors import RunFolderError
from tf_teach.runs import cache, record
from tf_teach.runs.dependencies.walk import Walk

BIND = "import game\nAdding.reward = @reward\n"
GAME = "import functools, gin, os, pathlib\n{}\n@gin.configurable\ndef reward():\n    {}\n"
HERE = "pathlib.Path(__file__).parent"

# Each has the files of a project whose reward is VALUE, and what a refusal must name.
PROJECTS = {
    "an imported module": (
        {"game.py": GAME.format("import rules", "return rules.BONUS"), "rules.py": "BONUS = VALUE"},
        "rules.py",
    ),
    "a module that is imported when it is needed": (
        {
            "game.py": GAME.format("", "from deep import rules; return rules.bonus()"),
            "deep/__init__.py": "",
            "deep/rules.py": "from .table import BONUS\ndef bonus(): return BONUS",
            "deep/table.py": "BONUS = VALUE",
        },
        "deep/table.py",
    ),
    "a file that is read at import": (
        {
            "game.py": GAME.format(f"B = float(({HERE} / 'b.txt').read_text())", "return B"),
            "b.txt": "VALUE",
        },
        "b.txt",
    ),
    "a file with a computed name that only training reads": (
        {
            "game.py": GAME.format("", f"return float(({HERE} / f'maps/{{1}}.txt').read_text())"),
            "maps/1.txt": "VALUE",
        },
        "maps/1.txt",
    ),
    "a folder that gains a file": (
        {
            "game.py": GAME.format("", f"return float(len(os.listdir({HERE} / 'maps')))"),
            "maps/VALUE.txt": "",
        },
        "maps",
    ),
    "an installed package": (
        {
            "game.py": GAME.format("import physics", "return physics.G"),
            "site-packages/physics/__init__.py": "G = VALUE",
        },
        "the package physics",
    ),
}


def write(project, files, value):
    for name, text in files.items():
        project.write(name.replace("VALUE", value), text.replace("VALUE", value))
    project.restart()


@pytest.mark.parametrize("kind", PROJECTS)
def test_an_edit_is_refused_by_name_and_trains_the_expert_again(project, kind, capsys):
    files, name = PROJECTS[kind]
    sys.path.append(str(project.folder / "site-packages"))
    project.configure(BIND)
    write(project, files, "1.0")
    first = project.train()
    project.restart()
    project.interrupt(1, name="stopped")
    assert "Took the pretrained expert" in capsys.readouterr().err
    assert project.train() == first
    write(project, files, "1.0")
    assert project.train() == first
    assert record.files_unchanged(project.folder / "runs/run")

    write(project, files, "2.0")
    assert not record.files_unchanged(project.folder / "runs/run")
    for params, folder in [([], "run"), (["Adding.episodes = 8"], "run"), ([], "stopped")]:
        with pytest.raises(RunFolderError, match=f"before a change to .*{name}"):
            project.train(*params, name=folder)
    assert project.train(name="new")["expert"] == 2
    old, new = (record.fingerprint(project.folder / "runs" / x) for x in ("run", "new"))
    assert record.conflicts(old, new)


NOTEBOOKS = {
    "a lambda": "reward = lambda: VALUE",
    "a global": "BONUS = VALUE\ndef reward(): return BONUS",
    "a function that it calls": "def pay(): return VALUE\ndef reward(): return pay()",
    "a default": "def reward(*, x=VALUE): return [x for _ in 'a'][0]",
    "a closure": "def make(x): return lambda: x\nreward = make(VALUE)",
    "a partial": "import functools\np = functools.partial(max, 0, VALUE)\nreward = lambda: p()",
    "an array": "import numpy\nA = numpy.eye(1, 3000, 1500) * VALUE\nreward = lambda: A.sum()",
    "an object": "class R:\n def __init__(self): self.x = VALUE\nr = R()\nreward = lambda: r.x",
    "a base class": "class A: x = VALUE\nclass B(A): pass\nreward = lambda: B().x",
    "a decorator": "import functools\nf = functools.cache(lambda: VALUE)\nreward = lambda: f()",
    "a module's variable": "import adding\nadding.B = VALUE\nreward = lambda: adding.B",
    "an environment variable": (
        "import os\nos.environ['BONUS'] = 'VALUE'\nreward = lambda: float(os.environ['BONUS'])"
    ),
}


@pytest.mark.parametrize("kind", NOTEBOOKS)
def test_code_with_no_file_is_recognised_and_so_is_an_edit(project, kind, monkeypatch, capsys):
    def run_cell(value, before=""):
        notebook = types.ModuleType("notebook")
        monkeypatch.setitem(sys.modules, "notebook", notebook)
        exec(before + NOTEBOOKS[kind].replace("VALUE", value), vars(notebook))
        with gin.config.interactive_mode():
            gin.external_configurable(notebook.reward, "reward", "notebook")

    monkeypatch.setenv("BONUS", "")
    sys.path.append(str(project.folder))
    project.configure("Adding.reward = @reward")
    run_cell("1.0")
    first = project.train()
    run_cell("1.0", before="# Notes.\nunrelated = 5\n")
    assert project.train() == first
    assert project.train(name="again")["expert"] == 1
    assert "Took the pretrained expert" in capsys.readouterr().err
    run_cell("2.0")
    with pytest.raises(RunFolderError, match="before a change to"):
        project.train()
    assert project.train(name="new")["expert"] == 2


def test_bindings_that_only_training_reads_are_recorded_and_tell_results_apart(project):
    pay = "@gin.configurable\ndef pay(target=0.0): return target"
    project.write("game.py", GAME.format(pay, "with gin.config_scope('late'): return pay()"))
    project.configure(BIND + "late/pay.target = %TARGET")
    assert project.train("TARGET = 3.0")["expert"] == 3
    assert project.train("TARGET = 5.0", name="other")["expert"] == 5
    with pytest.raises(RunFolderError, match=r"TARGET was 3\.0 and is now 5\.0"):
        project.train("TARGET = 5.0")
    assert project.train(files=["runs/run/config.gin"], name="copy")["final_return"] == 3


def test_one_function_in_two_scopes_has_two_cache_entries(project):
    project.write("game.py", "import gin\n@gin.configurable\ndef reward(x=0.0): return x")
    project.configure(
        "import game\na/reward.x = 1.0\nb/reward.x = 2.0\nAdding.reward = [@a/reward, @b/reward]"
    )
    assert project.train("Adding.reward = @a/reward")["expert"] == 1
    assert project.train("Adding.reward = @b/reward", name="b")["expert"] == 2


@pytest.mark.parametrize("source", ["earlier", "model"])
def test_a_change_to_a_run_or_export_that_the_config_names_is_refused(project, source):
    project.write("game.py", "import gin\n@gin.configurable\ndef reward(paths=()): return 1.0")
    project.train(name="earlier")
    project.write("runs/model/1/saved_model.pb", "first")
    project.configure(BIND + f"reward.paths = {{'agent': 'project/runs/{source}'}}")
    first = project.train()
    assert project.train() == first
    project.configure("")
    project.train("Adding.episodes = 8", name="earlier")
    project.write("runs/model/2/saved_model.pb", "second")
    project.configure(BIND + f"reward.paths = {{'agent': 'project/runs/{source}'}}")
    with pytest.raises(RunFolderError, match=f"before a change to project/runs/{source}\\."):
        project.train()


BUSY = f'''
"""DOCSTRING"""
import gin, pathlib, random
HERE, CALLS, SEEN, GENERATOR = {HERE}, 0, [], random.Random()
class Simulator:
    def __init__(self): self.time, self.state = 0, {{"x": 0}}
    def step(self):
        self.time += 1
        state = self.state
        state["x"] += 1
SIMULATOR = Simulator()

@gin.configurable
def reward():
    global CALLS
    CALLS += 1
    SEEN.append(GENERATOR.random())
    SIMULATOR.step()
    with (HERE / "log.txt").open("a") as log:
        log.write("paid")
    return float((HERE / "bonus.txt").read_text())

if __name__ == "__main__":
    print("DOCSTRING")
'''


def test_state_logs_comments_other_scripts_and_a_move_leave_a_run_usable(project, tmp_path):
    project.write("game.py", BUSY)
    project.write("bonus.txt", "2")
    project.configure(BIND)
    project.interrupt(0)
    project.interrupt(1)
    project.write("game.py", "# A comment.\n" + BUSY.replace("DOCSTRING", "Better words"))
    project.write("plots.py", "import game")
    project.restart()
    project.folder = project.folder.rename(tmp_path / "moved")
    assert project.train()["final_return"] == 2
    assert project.train("Adding.episodes = 8")["final_return"] == 3
    project.write("bonus.txt", "4")
    with pytest.raises(RunFolderError, match=r"bonus\.txt.*delete fingerprint\.json"):
        project.train("Adding.episodes = 8")
    (project.folder / "runs/run/fingerprint.json").unlink()
    assert project.train("Adding.episodes = 8")["final_return"] == 3


def test_a_copy_of_a_project_uses_its_own_modules_and_data(project, tmp_path):
    project.configure(BIND)
    write(project, PROJECTS["a file with a computed name that only training reads"][0], "1.0")
    project.train()
    project.folder = shutil.copytree(project.folder, tmp_path / "copy")
    project.write("maps/1.txt", "2.0")
    assert project.train(name="new")["expert"] == 2
    with pytest.raises(RunFolderError, match=r"maps/1\.txt"):
        project.train()


def test_a_sweep_skips_a_run_only_until_its_code_is_edited(project, monkeypatch):
    class InProcess:
        returncode = 0

        def __init__(self, trial):
            started.append(trial)
            tf_teach.train(*trial.gin_files, root_dir=trial.root_dir)

        def terminate(self):
            pass

        def wait(self):
            return 0

    def sweep():
        return tf_teach.sweep(project.folder / "main.gin", seeds=[0], root_dir="sweep")

    started = []
    monkeypatch.setattr(Trial, "_start", lambda trial, _: InProcess(trial))
    project.configure(BIND)
    write(project, PROJECTS["an imported module"][0], "1.0")
    (root,) = sweep().finished
    assert (sweep().skipped, len(started)) == ([root], 1)
    write(project, PROJECTS["an imported module"][0], "2.0")
    assert "rules.py" in sweep().failed[root]


@pytest.mark.both_stacks
def test_a_cache_key_sees_into_values_and_never_matches_what_it_cannot_see(tmp_path):
    def values():
        arrays = [np.zeros(2000), np.eye(1, 2000, 1000)[0], tf.Variable(1.0), tf.Variable(2.0)]
        return [*arrays, *map(np.random.default_rng, (0, 1)), 1, 1.0, "1", (1, 2), ((1,), 2)]

    keys, again = ([cache.entry(tmp_path, {"x": [x]}) for x in values()] for _ in range(2))
    assert len(set(keys)) == len(keys)
    assert keys == again
    opaque = (x for x in "abc")
    assert cache.entry(tmp_path, opaque) != cache.entry(tmp_path, opaque)


def test_the_weights_of_another_librarys_network_count():
    class Tensor(np.ndarray):
        def cpu(self):
            return self

    class Network:  # As PyTorch's are.
        __module__, parameters = "numpy", ()

        def __init__(self, weight):
            self.state_dict = lambda: {"weight": np.array([weight]).view(Tensor)}

        def __repr__(self):
            return "Linear(1, 1)"

    first, same, other = (Walk({"expert": Network(x)}).digests() for x in (1.0, 1.0, 2.0))
    assert first == same != other
