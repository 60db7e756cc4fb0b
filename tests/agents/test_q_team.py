import functools

import numpy as np
import pytest
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tests.lala.probes import Chairs, Loners, build, train
from tests.probe_tasks import SEED
from tf_teach.agents.dqn.learner import QTeam
from tf_teach.agents.dqn.networks import QNetwork
from tf_teach.policies.export import export_team


def values(team):
    twice = [tf.constant([[x, x]]) for x in (Loners.OBSERVATION, Loners.MASK)]
    memory = team.policy.initial_state(1)
    trajectory = Trajectory(twice[0], *[()] * 6, action_mask=twice[1], policy_state=memory)
    return np.where(Loners.MASK, team.policy.action_values(trajectory)[0, 0], np.nan)


def explore(policy, count):
    _, first = Loners().reset(SEED, count)
    return policy.act(first, policy.initial_state(count), policy.noise(SEED, [count])).action


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loners")
    experiment = build(Loners(), "Lala.window = 3", advising=None)
    return experiment, train(experiment, folder), folder


def test_learns_the_known_values_through_masks_truncation_and_leaving(trained):
    np.testing.assert_allclose(values(trained[0].team), Loners.VALUES, atol=0.05)


def test_the_summary_has_the_mean_the_sum_and_the_lowest_of_the_returns(trained):
    _, summary, _ = trained
    assert "success_rate" not in summary
    names = ("final_return", "team_return", "lowest_return", "mean_steps")
    assert [summary[name] for name in names] == pytest.approx([1 / 3, 1, -2, 2])
    assert summary["steps"] == {
        "learning": 480,
        "evaluation": (3 * 2 + 2 + 2) * 2,
        "pretraining": 0,
    }


def test_learns_from_an_environment_written_in_python(tmp_path):
    experiment = build(Loners(compilable=False), advising=None)
    assert train(experiment, tmp_path)["lowest_return"] == -2
    np.testing.assert_allclose(values(experiment.team), Loners.VALUES, atol=0.05)


class Normalised(QNetwork):
    """A user's network, with weights that must not start at zero."""

    def __init__(self, spec):
        super().__init__(spec)
        self._widen, self._norm = tf.keras.layers.Dense(16), tf.keras.layers.LayerNormalization()
        self._cell, self._out = tf.keras.layers.GRUCell(16), tf.keras.layers.Dense(3)

    def own_values(self, view):
        x = self._norm(self._widen(tf.concat([view.observation, view.identity], axis=-1)))
        return self._out(self._cell(x, [x])[0])


def test_a_network_with_layer_norm_and_a_recurrent_cell_learns(tmp_path):
    learner = functools.partial(QTeam, network=Normalised)
    experiment = build(Loners(), advising=None, learner=learner)
    train(experiment, tmp_path)
    np.testing.assert_allclose(values(experiment.team), Loners.VALUES, atol=0.1)


@pytest.mark.parametrize("exploration", [{"epsilon": 1.0}, {"epsilon": 0.0, "temperature": 100.0}])
def test_explores_every_allowed_action_and_no_other(exploration):
    action = explore(QTeam(Loners.spec, **exploration).collect_policy, 600)
    shares = tf.reduce_mean(tf.one_hot(action, 3), axis=0).numpy()
    np.testing.assert_array_equal(shares > 0, Loners.MASK)
    np.testing.assert_allclose(shares, Loners.MASK / Loners.MASK.sum(1, keepdims=True), atol=0.07)


def test_the_export_obeys_masks_and_names_a_wrong_shape(trained, tmp_path):
    policy, usual_mask = trained[0].team.policy, trained[0].learner.ever_allowed.numpy()
    model = tf.saved_model.load(str(export_team(policy, tmp_path, usual_mask)))
    inputs = {"observation": tf.constant([Loners.OBSERVATION] * 2), "state": tf.zeros([2, 1])}
    assert (
        model.signatures["serving_default"](**inputs)["action"].numpy().tolist() == [[0, 2, 1]] * 2
    )
    only = tf.one_hot([[1, 0, 0], [2, 1, 2]], 3, True, False)
    action = model.signatures["masked"](**inputs, action_mask=only)["action"]
    assert action.numpy().tolist() == [[1, 0, 0], [2, 1, 2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"state.* must have shape"):
        model.signatures["serving_default"](**inputs | {"state": tf.zeros([1, 1])})


def test_learners_can_start_from_an_earlier_run(trained):
    earlier, _, folder = trained
    team = build(Loners(), f"QTeam.start_from = '{folder}'", advising=None).team
    team.restart(np.array([5]))
    np.testing.assert_array_equal(values(team), values(earlier.team))


@pytest.mark.parametrize("short", [True, False])
def test_a_frozen_teammate_keeps_its_values_while_the_others_learn(trained, tmp_path, short):
    earlier, _, folder = trained
    frozen = [f"QTeam.frozen = {{'debtor': '{folder}'}}"]
    if not short:
        (folder / "summary.json").write_text('{"format_version": 2}')
        frozen = ["Lala.teammates = [@Teammate(), @Teammate(), @old/Teammate()]"]
        frozen += ["old/Teammate.knows = @FromRun()", "old/Teammate.learns = False"]
        frozen += [f"FromRun.root_dir = '{folder}'"]
    experiment = build(Loners(), *frozen, "QTeam.reward_scale = 2.0", advising=None)
    train(experiment, tmp_path)
    np.testing.assert_allclose(values(experiment.team)[2], values(earlier.team)[2], atol=1e-6)
    np.testing.assert_allclose(values(experiment.team)[:2], 2 * Loners.VALUES[:2], atol=0.1)
    assert (explore(experiment.team.collect_policy, 50).numpy()[:, 2] == 1).all()


def test_unusable_teammates_are_refused(trained, tmp_path):
    folder = trained[2]
    for environment, binding, message in [
        (Loners(), f"QTeam.start_from = '{tmp_path}'", "holds no checkpoint"),
        (Chairs(), f"QTeam.start_from = '{folder}'", "other sizes"),
        (Loners(), f"QTeam.frozen = {{'debter': '{folder}'}}", "Did you mean 'debtor'"),
    ]:
        with pytest.raises(ValueError, match=message):
            build(environment, binding, advising=None)


def test_continuous_actions_are_refused():
    with pytest.raises(ValueError, match="needs discrete actions"):
        QTeam(TeamSpec(("a",), 1, 1, 1, np.zeros((1, 1)), np.ones((1, 1))))


def test_served_choices_are_numbered_as_the_task_numbers_them(tmp_path):
    team = QTeam(TeamSpec(("a", "b"), 1, 2, 3, first_choice=(0, 5)))
    model = tf.saved_model.load(str(export_team(team.policy, tmp_path)))
    second_only = tf.constant([[[False, True]] * 2])
    inputs = {"observation": tf.zeros([1, 2, 1]), "state": tf.zeros([1, 1])}
    action = model.signatures["masked"](**inputs, action_mask=second_only)["action"]
    assert action.numpy().tolist() == [[1, 6]]
