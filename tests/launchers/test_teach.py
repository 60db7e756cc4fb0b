"""`tf_teach.teach` and teach.gin. Most tests build the real experiment, and skip its training."""

import functools
import json
import re
import sys
from pathlib import Path

import gin
import gymnasium
import pytest
from mpe2 import simple_adversary_v3, simple_spread_v4

import tf_teach
from environments.box_push import BoxPush
from environments.from_pettingzoo import PettingZoo
from environments.navigation import Navigation
from examples.rendezvous import Rendezvous
from tf_teach.agents.teach import Teach
from tf_teach.agents.training import Training
from tf_teach.runs import building, record

FORAGING = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
RENDEZVOUS = Path(sys.modules[Rendezvous.__module__].__file__)
NOTEBOOK = """
from examples.rendezvous import Rendezvous
def make():
    environment = Rendezvous()
    environment.size = SIZE
    return environment
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def teach(monkeypatch):
    """With no learner. The summary describes the environment, and counts the runs so far."""
    runs = []

    def build(self, environment, steps, **_):
        self.task, self.steps = environment, steps

    def run(self, run):
        runs.append(run)
        (run.root_dir / "export/team/1").mkdir(parents=True, exist_ok=True)
        spec = self.task.spec
        return {"agents": spec.num_agents, "limit": spec.max_steps, "runs": len(runs)}

    monkeypatch.setattr(Training, "__init__", build)
    monkeypatch.setattr(Teach, "run", run)
    monkeypatch.setattr(Teach, "tables", lambda self: {})
    monkeypatch.setattr(Teach, "close", lambda self: self.task.close())
    monkeypatch.setattr(
        "tf_teach.policies.playback.evaluate", lambda _, task, *__: task.spec.num_agents
    )
    return functools.partial(tf_teach.teach, steps=100)


def notebook(size):
    cell = {"__name__": "__main__", "SIZE": size}
    exec(NOTEBOOK, cell)
    return cell["make"]


def test_the_launcher_trains_a_gymnasium_task_as_teach_does(launch):
    params = ["QTeam.gamma=0.5", "Schedule.round_episodes=2"]
    task = [f"Teach.environment='{FORAGING}'", "Teach.steps=3e2"]
    done = launch("train", "--gin_file=teach.gin", *(f"--gin_param={x}" for x in task + params))
    assert done.returncode == 0, done.stderr
    outcome = tf_teach.teach(FORAGING, steps=300, gin_params=params)
    assert str(outcome) in done.stdout and "random_policy" in done.stdout
    assert outcome.root_dir == Path("runs/lbforaging_Foraging-8x8-2p-2f-coop-v3-seed0")
    assert 300 <= outcome.summary["steps"]["learning"] < 500
    assert record.settings(outcome.root_dir)["QTeam.gamma"] == "0.5"
    assert 0 < tf_teach.evaluate(outcome.root_dir, episodes=2)["length"] <= 50
    tf_teach.report("runs", out_dir="report")
    (tasks,) = json.loads(Path("report/marl_eval.json").read_text()).values()
    points = tasks[f"{FORAGING}()"]["Teach"]["seed_0"].values()
    assert max(x.get("step_count", 0) for x in points) == outcome.summary["steps"]["learning"]


def test_continuous_actions_get_td3_with_its_bindings():
    params = [f"Teach.environment='{RENDEZVOUS}:Rendezvous'", "Teach.steps=200", "Td3.gamma=0.5"]
    job = building.build(["teach.gin"], params, seed=None)
    job.experiment.close()
    assert job.identity.settings["Td3.gamma"] == "0.5"
    assert "QTeam.gamma" not in job.identity.settings


@pytest.mark.parametrize(
    ("environment", "params", "name", "agents"),
    [
        (Rendezvous, {}, "examples.rendezvous_Rendezvous", 2),
        (
            functools.partial(simple_spread_v4.parallel_env, N=4, max_cycles=3),
            {},
            "mpe2.simple_spread_v4_parallel_env,N=4,max_cycles=3",
            4,
        ),
        (
            "environments.navigation:Navigation",
            {"Teach.arguments": {"agents": 3}},
            "environments.navigation_Navigation,agents=3",
            3,
        ),
        (Navigation, {"Navigation.agents": 4}, "environments.navigation_Navigation,agents=4", 4),
    ],
)
def test_a_task_with_a_name_can_be_made_again_from_its_run(
    teach, environment, params, name, agents
):
    outcome = teach(environment, gin_params=params)
    assert outcome.root_dir == Path(f"runs/{name}-seed0")
    assert outcome.summary["agents"] == tf_teach.evaluate(outcome.root_dir) == agents
    again = tf_teach.train(outcome.root_dir / "config.gin", root_dir=outcome.root_dir)
    assert again.summary == outcome.summary


def test_the_same_call_returns_the_run_and_more_steps_extend_it(teach):
    assert teach(notebook(1)).summary["runs"] == teach(notebook(1), steps=1e2).summary["runs"] == 1
    longer = teach(notebook(1), gin_params=["Teach.steps = 2e2"])
    assert teach(notebook(1), steps=200).summary["runs"] == 2
    assert (longer.root_dir / "summary-1.json").exists()
    with pytest.raises(tf_teach.UserError, match=r"Teach\.steps was 200 and is now 100"):
        teach(notebook(1))


def closing_over(factory):
    return lambda: factory(max_cycles=2)


@pytest.mark.parametrize(
    "make",
    [
        notebook,
        lambda n: Navigation(agents=n + 2),
        lambda n: lambda: Navigation(agents=n + 2),
        lambda n: closing_over([simple_spread_v4, simple_adversary_v3][n].parallel_env),
    ],
)
def test_a_changed_object_gets_a_new_folder_and_is_refused_in_the_old(teach, make):
    first, second = teach(make(0)), teach(make(1))
    assert first.root_dir != second.root_dir and second.summary["runs"] == 2
    with pytest.raises(tf_teach.UserError, match="from before a change to"):
        teach(make(1), root_dir=first.root_dir)
    assert any("Perhaps not comparable" in x for x in tf_teach.report("runs").warnings)


def test_a_factory_that_imports_as_it_runs_keeps_its_folder(teach):
    Path("late_task.py").write_text("from examples.rendezvous import Rendezvous as Task")
    sys.path.append(str(Path.cwd()))

    def make():
        import late_task

        return late_task.Task()

    assert teach(make).root_dir == teach(make).root_dir


def test_a_gymnasium_id_that_is_registered_anew_is_refused(teach, monkeypatch):
    def register(**arguments):
        entry_point = gymnasium.spec("CartPole-v1").entry_point
        spec = gymnasium.envs.registration.EnvSpec("Mine-v0", entry_point, kwargs=arguments)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)

    register()
    assert teach("Mine-v0").summary == teach("Mine-v0").summary
    register(sutton_barto_reward=True)
    with pytest.raises(tf_teach.UserError, match=r"change to gymnasium\.registry\.Mine-v0"):
        teach("Mine-v0")


def test_a_task_with_no_name_must_be_given_again(teach):
    root = teach(notebook(1)).root_dir
    assert re.fullmatch(r"make-\w{8}-seed0", root.name)
    advice = re.escape("Give it again, with gin_params={'Teach.environment': ...}")
    with pytest.raises(tf_teach.UserError, match=advice):
        tf_teach.evaluate(root)
    with pytest.raises(tf_teach.UserError, match=advice):
        tf_teach.train(root / "config.gin")
    given = {"Teach.environment": notebook(1)}
    assert tf_teach.evaluate(root, gin_params=given) == 2
    assert tf_teach.train(root / "config.gin", gin_params=given, root_dir=root).summary["runs"] == 1


def test_the_callers_own_instance_stays_open(teach):
    environment, closed = PettingZoo(Rendezvous, 5), []
    environment._cleanup.callback(closed.append, True)
    assert teach(environment).summary == teach(environment).summary and not closed
    environment.close()
    assert closed


def test_config_gin_imports_a_configurable_that_no_gin_file_named(teach):
    Path("own_task.py").write_text(
        "import gin\nfrom environments.navigation import Navigation\n"
        "@gin.configurable\ndef own_task(size=3):\n    return Navigation(size)\n"
    )
    root = teach("own_task.py:own_task").root_dir
    del sys.modules["own_task"]
    gin.config._REGISTRY.pop("own_task.own_task")
    assert tf_teach.evaluate(root) == 3


class Endless(Rendezvous):
    def step(self, actions):
        self._steps = 0
        return super().step({agent: 0 * x for agent, x in actions.items()})


@pytest.mark.parametrize(
    ("environment", "options", "message"),
    [
        (Rendezvous(), {}, "must be a function or class that makes one.*lambda"),
        (None, {}, "must be a function or class"),
        (Rendezvous, {"steps": 0}, "steps must be a whole number, 1 or more, not 0"),
        (Rendezvous, {"steps": 10.5}, "steps must be a whole number"),
        (Rendezvous, {"steps": "100"}, "steps must be a whole number"),
        (Rendezvous, {"max_steps": True}, "max_steps must be a whole number"),
        (Rendezvous, {"gin_params": {"Teach.arguments": [1]}}, "Teach.arguments must be a dict"),
        (Endless, {}, "Give max_steps .*Teach.max_steps"),
        (BoxPush, {"max_steps": 7}, "BoxPush sets its own max_steps"),
        ("no_such_module:make", {}, "Teach.environment 'no_such_module:make' was not found"),
        (dict, {}, "returned a dict"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(
    teach, monkeypatch, environment, options, message
):
    monkeypatch.setattr("environments.python_trial._ENDLESS_STEPS", 10)
    with pytest.raises(tf_teach.UserError, match=message) as error:
        teach(environment, **options)
    assert "\n" not in str(error.value) and not Path("runs").exists()
