import functools
import itertools
import math

import numpy as np
import pytest
import tensorflow as tf

from environments import navigation
from environments.trajectory import Trajectory
from tests.lala.probes import Loners, build, train
from tf_teach.agents.dqn import policy as q_policy
from tf_teach.agents.dqn.bottleneck import BottleneckQNetwork, bottleneck_loss, teammate_shares
from tf_teach.agents.dqn.equivariant import EquivariantQNetwork
from tf_teach.agents.dqn.flat import FlatQNetwork
from tf_teach.agents.dqn.learner import QTeam
from tf_teach.agents.dqn.networks import View
from tf_teach.agents.masking import masked
from tf_teach.policies.export import export_team

EQUIVARIANT = functools.partial(
    EquivariantQNetwork, grid=navigation.distance_grid, own_row=navigation.target_distances
)


def team_of(network, agents):
    team = QTeam(navigation.Navigation(agents).spec, network=network)
    team.restart(np.array([0]))
    return team


def values_of(team, views):
    return masked(team.network.team_values(views), views.action_mask).numpy()


def views_of(agents, seed=0, batch=3, target_order=slice(None)):
    positions, targets = np.random.default_rng(seed).random((2, batch, agents, 2), np.float32) * 14
    _, first = navigation.Navigation(agents).start_at(positions, targets[:, target_order])
    return View.of_team(first.observation, first.observation, first.action_mask)


@pytest.mark.parametrize("network", [FlatQNetwork, EQUIVARIANT, BottleneckQNetwork])
def test_the_teams_values_are_what_each_agent_computes_alone(network):
    team, views = team_of(network, 5), views_of(5)
    alone = [team.network(View(*(x[:, i] for x in views[:4])))[0] for i in range(5)]
    np.testing.assert_allclose(values_of(team, views), np.stack(alone, axis=1), atol=1e-4)


def test_equivariant_weights_fit_another_team_and_follow_the_targets():
    team = team_of(EQUIVARIANT, 6)
    team.network.set_weights(team_of(EQUIVARIANT, 3).network.get_weights())
    order = [4, 2, 0, 5, 1, 3]
    values = values_of(team, views_of(6))
    assert values.std(axis=-1).min() > 1e-3
    np.testing.assert_allclose(
        values_of(team, views_of(6, target_order=order)), values[..., order], atol=1e-4
    )


def test_the_bottleneck_loss_by_hand():
    loss = bottleneck_loss(
        mean=tf.constant([2.0, 0]),
        log_deviation=tf.constant([0, math.log(2)]),
        logits=tf.constant([math.log(3), 0]),
        shares=tf.constant([0.5, 0.5]),
        beta=0.1,
    )
    surprise, rate = -(math.log(3 / 4) + math.log(1 / 4)) / 2, 2 + (1.5 - math.log(2))
    assert float(loss) == pytest.approx(surprise + 0.1 * rate)


def test_teammate_shares_leave_out_oneself_and_the_absent():
    shares = teammate_shares(tf.constant([0, 1, 1, 2]), tf.constant([True, True, True, False]), 3)
    assert shares[:2].numpy().tolist() == [[0, 1, 0], [0.5, 0.5, 0]]


def test_the_bottleneck_learns_values_and_its_teammates_behaviour(tmp_path):
    experiment = build(Loners(), "QTeam.network = @BottleneckQNetwork", advising=None)
    assert train(experiment, tmp_path)["lowest_return"] == -2
    observation = tf.constant([Loners.OBSERVATION])
    views = View.of_team(observation, observation, tf.constant([Loners.MASK]))
    everyone = tf.ones([1, 3], tf.bool)

    def surprise_of_leaver(action):
        return experiment.team.learner.network.training_values(views, [action], everyone, [0, 0])[
            1
        ][0, 1]

    assert surprise_of_leaver([0, 2, 1]) + 2 < surprise_of_leaver([2, 2, 2])


def test_the_export_carries_the_previous_observation_in_its_state(tmp_path):
    team = team_of(BottleneckQNetwork, 4)
    act = tf.saved_model.load(str(export_team(team.policy, tmp_path))).signatures["serving_default"]
    first, second = views_of(4, 0, batch=30), views_of(4, 1, batch=30)
    start = act(observation=first.observation, state=tf.zeros([30, 1 + 4 * 14]))
    then = act(observation=second.observation, state=start["state"])
    np.testing.assert_array_equal(start["action"], values_of(team, first).argmax(-1))
    np.testing.assert_array_equal(
        then["action"], values_of(team, second._replace(previous=first.observation)).argmax(-1)
    )
    assert (then["action"].numpy() != values_of(team, second).argmax(-1)).any()


def test_the_export_answers_alike_in_slices_and_together(tmp_path, monkeypatch):
    monkeypatch.setattr(q_policy, "_CELLS_AT_ONCE", 6 * 16)
    team, views = team_of(EQUIVARIANT, 4), views_of(4, batch=7)
    model = tf.saved_model.load(str(export_team(team.policy, tmp_path)))
    mask = np.random.default_rng(0).random((7, 4, 4)) < 0.6
    expected = np.argmax(values_of(team, View.of_team(*views[:2], mask)), axis=-1)
    assert len(np.unique(expected)) > 1
    for name, batch in itertools.product(("masked", "together"), (0, 1, 7)):
        served = model.signatures[name](
            observation=views.observation[:batch],
            state=tf.zeros([batch, 1]),
            action_mask=tf.constant(mask[:batch]),
        )
        np.testing.assert_array_equal(served["action"], expected[:batch])


def test_tied_rounds_have_the_summed_gradient_of_equal_untied_ones():
    tied, untied = (
        team_of(functools.partial(EQUIVARIANT, rounds=3, tied=x), 4).network for x in (True, False)
    )
    weights = tied.get_weights()
    untied.set_weights([*weights[:2], *weights[2:5] * 3, *weights[5:]])
    views = views_of(4)

    @tf.function(jit_compile=True, autograph=False)
    def gradients(network):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(network.team_values(views)))
        return tape.gradient(loss, network.trainable_weights)

    looped, apart = gradients(tied), gradients(untied)
    expected = [*apart[:2], *(sum(apart[i:11:3]) for i in (2, 3, 4)), *apart[11:]]
    for found, wanted in zip(looped, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-2)


def test_a_views_previous_observation_is_never_that_of_another_episode():
    observation = tf.reshape(tf.range(1.0, 6.0), [1, 5, 1, 1])
    played, mask = tf.constant([[True, False, True, True]]), tf.ones([1, 5, 1, 1], tf.bool)
    for begun, first in [(1.0, 9), (0.0, 1)]:
        memory = tf.constant([[begun]]), tf.fill([1, 1, 1, 1], 9.0)
        trajectory = Trajectory(observation, *[()] * 4, played, (), mask, policy_state=memory)
        views = q_policy.views_along(BottleneckQNetwork(Loners.spec), trajectory)
        assert views.previous.numpy().ravel().tolist() == [first, 1, 3, 3, 4]
