"""Functions, SavedModels and ONNX files as policies."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from environments import python_faults
from environments.interface import TimeStep
from environments.spaces import AgentSpaces
from tests.probe_tasks import Mirror, Wander
from tf_teach.compute.compiled import Compiled
from tf_teach.errors import ConfigError
from tf_teach.policies import sources

SEEN = np.float32([[[0.1, 0.2], [0.3, 0.4]], [[0.5, 0.6], [-0.7, -0.8]]])
SIGNS = np.float32([[[1], [-1]], [[-1], [1]]])


def choosing(action_space=None):
    task = Wander(agents=2, discrete=True)
    if action_space:
        task.agent_spaces = [
            AgentSpaces(x, spaces.Box(-1, 1), action_space) for x in task.spec.agents
        ]
    return task


def act(source, task, mask=True, acting=True, agents=(0, 1)):
    policy = sources.load(source, task, "expert", agents)
    seen = SIGNS if task.spec.discrete else SEEN
    mask = np.broadcast_to(mask, [2, 2, task.spec.action_size])
    time_step = TimeStep(seen, (), (), (), mask, acting=np.broadcast_to(acting, [2, 2]))
    with python_faults.restored():
        step = Compiled(policy.act, xla=False)(time_step)
    return step.action.numpy(), step.extras.numpy()


def saved(folder, function, shape):
    module = tf.Module()
    module.call = tf.function(function, input_signature=[tf.TensorSpec(shape)], autograph=False)
    tf.saved_model.save(module, str(folder / "net"), module.call)
    return folder / "net"


def test_a_function_is_asked_only_about_its_agents_while_they_act_and_may_abstain():
    asked = []

    def script(observation, agent):
        asked.append(agent)
        return None if observation[0] > 0.4 else 5 * observation

    action, answered = act(script, Mirror(), acting=[[True, True], [True, False]])
    assert asked == ["a0", "a0", "a1"]
    assert answered.tolist() == [[True, True], [False, False]]
    np.testing.assert_allclose(action[0], [[0.5, 1], [1, 1]])  # Clipped to the bounds.
    assert act(script, Mirror(), agents=[0])[1].tolist() == [[True, False], [False, False]]


def test_choices_are_in_the_tasks_own_numbers():
    task = choosing(spaces.Discrete(3, start=-1))
    assert act(lambda seen, _: seen[0], task)[0].tolist() == [[2, 0], [0, 2]]
    task = choosing(spaces.MultiDiscrete([1, 3]))
    assert act(lambda *_: [0, 2], task)[0].tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize(
    ("task", "answer", "reason"),
    [
        (Mirror(), [0.0], "has 2 numbers"),
        (Mirror(), [0.0, np.nan], "must be finite"),
        (Mirror(), "left", "not an array of numbers"),
        (Mirror(), {"a1": 0}, "not an array of numbers"),
        (choosing(), 3, "actions are 0 to 2"),
        (choosing(), 0.5, "actions are 0 to 2"),
        (choosing(), [0, 1], "actions are 0 to 2"),
        (choosing(), 1, "mask forbids"),
    ],
)
def test_a_faulty_action_names_the_expert_and_the_agent(task, answer, reason):
    def script(observation, agent):
        return answer if agent == "a1" else None

    with pytest.raises(ConfigError, match=f"expert 'script' gave a1 the action .* {reason}"):
        act(script, task, mask=np.arange(task.spec.action_size) != 1)


def test_an_exception_is_kept_as_the_cause():
    with pytest.raises(ConfigError, match="'lambda' raised ZeroDivisionError for a0") as error:
        act(lambda *_: 1 / 0, Mirror())
    assert isinstance(error.value.__cause__, ZeroDivisionError)


@given(st.integers(0, 2**31))
def test_an_observation_is_read_back_as_it_was_written(seed):
    parts = {"cell": spaces.Discrete(4, start=2), "grid": spaces.Box(0, 9, (2, 3), np.int64)}
    space = spaces.Tuple([spaces.Dict(parts), spaces.MultiDiscrete([2, 3])], seed=seed)
    agent, row = AgentSpaces("a", space, spaces.Discrete(2)), np.zeros(20, np.float32)
    agent.write(observation := space.sample(), row)
    np.testing.assert_equal(agent.read(row, np.ones(2, bool)), observation)
    agent.write({"observation": observation, "action_mask": [0, 1]}, row)
    assert agent.read(row, np.array([False, True, False]))["action_mask"].tolist() == [0, 1]


@pytest.mark.parametrize("shape", [[None, 2], [1, 2], [None, 2, 2]])
def test_a_saved_model_acts_for_one_agent_or_for_the_team(shape, tmp_path):
    np.testing.assert_array_equal(act(saved(tmp_path, lambda x: -x, shape), Mirror())[0], -SEEN)


def test_scores_give_the_best_allowed_choice(tmp_path):
    model = saved(tmp_path, lambda x: x * [0.0, 1.0, 2.0], [None, 1])
    assert act(model, choosing(), mask=[True, True, False])[0].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("shape", [["batch", 2], [1, 2], ["batch", 2, 2]])
def test_an_onnx_file_acts_for_one_agent_or_for_the_team(shape, tmp_path):
    onnx = pytest.importorskip("onnx")
    x, y = ([onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shape)] for n in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", ["x"], ["y"])], "net", x, y)
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model_gen_version(graph, opset_imports=opsets), tmp_path / "n.onnx")
    np.testing.assert_array_equal(act(tmp_path / "n.onnx", Mirror())[0], -SEEN)


def test_what_is_no_policy_for_the_task_is_refused(tmp_path):
    for name in ("empty.onnx", "weights.pt"):
        (tmp_path / name).touch()
    for source, message in [
        (saved(tmp_path, lambda x: x, [None, 3]), r"takes shape \[None, 3\], but a0 needs"),
        (tmp_path / "empty.onnx", "can't be read"),
        (tmp_path / "weights.pt", "Wrap it in a function"),
        (tmp_path / "absent", "was not found"),
        ("math:absent", "expert 'math:absent' was not found"),
        (3, "must be a function"),
    ]:
        with pytest.raises(ConfigError, match=message):
            act(source, Mirror())
