import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.policies.export import ExportedTeam, export_team
from tf_teach.policies.policy import Policy, PolicyStep, columns, observing
from tf_teach.policies.team import state_of, team_of

SPEC = TeamSpec(("a", "b", "c"), 1, 0, 9).with_unit_actions(1)
SEEN = observing(tf.constant([[[1.0], [2.0], [3.0]]]))


class Summing(Policy):
    """Agent i remembers the sum of what it has seen, and answers `gain` × (i + 1) × that."""

    def __init__(self, gain):
        super().__init__(SPEC, {"gain": tf.Variable(gain)})

    def initial_state(self, batch_size):
        return {"sum": tf.zeros([batch_size, 3, 1]), "steps": tf.zeros([batch_size], tf.int32)}

    def act(self, time_step, state=(), noise=()):
        state = {"sum": state["sum"] + time_step.observation, "steps": state["steps"] + 1}
        return PolicyStep(self.variables["gain"] * state["sum"] * [[1], [2], [3]], state)


def second_step(policy, time_step=SEEN):
    return policy.act(time_step, policy.act(time_step, policy.initial_state(1)).state)


def test_each_agent_follows_its_own_policy_and_each_policy_keeps_its_state():
    old, new = Summing(10.0), Summing(1.0)
    team = team_of([old, new, old])
    step = second_step(team)
    assert np.ravel(step.action).tolist() == [20, 8, 180]
    assert np.ravel(state_of(new, team, step.state)["sum"]).tolist() == [2, 4, 6]
    assert team_of([new] * 3) is new


def test_a_teacher_acts_as_itself_on_each_students_observations():
    team = team_of([Summing(10.0), Summing(1.0), Summing(0.0)])
    step = second_step(team.seated((0, 0, 1, 1)), columns(SEEN, (1, 2, 0, 2)))
    assert np.ravel(step.action).tolist() == [40, 60, 4, 12]


def test_an_export_carries_any_nest_of_state(tmp_path):
    team = team_of([Summing(10.0), Summing(1.0), Summing(1.0)])
    exported = ExportedTeam(export_team(team, tmp_path / "a[1]*?"), SPEC)
    assert exported.initial_state(1).shape == (1, 3 * 4)
    np.testing.assert_array_equal(second_step(exported).action, second_step(team).action)
