import gin
import numpy as np
import pytest
import tensorflow as tf

from tests.lala.probes import Chairs, Loners, build, open_run, train
from tests.probe_tasks import SEED
from tf_teach.errors import InterruptedRunError
from tf_teach.lala.export import export_advisor
from tf_teach.policies.evaluation import record

ADVERSARIAL = ("Advising.adversarial_weight = 10.0", "Advising.distillation_weight = 0.0")


def successes(experiment, folder, seeds=5):
    return sum(train(experiment, folder / str(x), x)["success_rate"] for x in range(seeds))


@pytest.fixture(scope="module")
def distilling():
    return build(Chairs())


@pytest.fixture(scope="module")
def adversarial():
    return build(
        Chairs(), *ADVERSARIAL, "Advising.boost_weight = 0.1", "EquivariantDualGcn.rounds = 1"
    )


def test_advice_alone_teaches_agents_to_avoid_each_other(distilling, adversarial, tmp_path_factory):
    assert successes(build(Chairs(), advising=None), tmp_path_factory.mktemp("none")) <= 1
    assert successes(distilling, tmp_path_factory.mktemp("distilling")) >= 4
    # The adversarial loss alone works on about half of all seeds, and chance on a tenth.
    assert successes(adversarial, tmp_path_factory.mktemp("adversarial"), seeds=20) >= 6


def test_a_conflict_rule_can_teach_agents_to_agree(tmp_path):
    experiment = build(Chairs(), conflict_rule=lambda a, b: a != b)
    train(experiment, tmp_path)
    action = record(Chairs(), experiment.team.policy, SEED, 1).action
    assert len(np.unique(action)) == 1


def test_an_exported_advisor_teaches_a_fresh_team_and_stays_frozen(distilling, tmp_path):
    train(distilling, tmp_path / "teacher", seed=9)
    exported = export_advisor(distilling.advising.advisor, tmp_path / "advisor")
    student = build(Chairs(), f"Advising.exported = '{exported}'")
    assert successes(student, tmp_path) >= 4
    np.testing.assert_equal(
        student.advising.advisor.get_weights(), distilling.advising.advisor.get_weights()
    )
    with pytest.raises(ValueError, match="other sizes"):
        build(Chairs(), f"Advising.exported = '{exported}'", "EquivariantDualGcn.rounds = 3")
    with pytest.raises(ValueError, match="not an exported advisor"):
        build(Chairs(), f"Advising.exported = '{tmp_path}'")


def test_a_stopped_run_resumes_to_the_same_bits(adversarial, tmp_path):
    def everything():
        return {name: x.numpy() for name, x in adversarial.learner.variables.items()}

    train(adversarial, tmp_path / "whole")
    whole = everything()
    for _ in range(3):
        with open_run(adversarial, tmp_path / "broken") as run, pytest.raises(InterruptedRunError):
            run.stop.set()
            adversarial.train(run)
    train(adversarial, tmp_path / "broken")
    np.testing.assert_equal(everything(), whole)


class Steps:
    """Runs one part of an update on the masked task, from the same start each time."""

    def __init__(self, *bindings):
        self.experiment = build(Loners(), "Lala.window = 2", *bindings)
        self.agents, self.advising = self.experiment.team.learner, self.experiment.advising
        self.experiment.learner.restart(SEED)
        self.windows = self.experiment.trainer._play_unroll(SEED)[0]
        self.values = self.agents.policy.action_values(self.windows)
        self.advice = self.advising.update_advisor(self.windows, self.values)[0]

    def moves(self, equation):
        """The networks that an equation's step changes, with Adam's record of their gradients."""
        self.experiment.learner.restart(SEED)
        prefixes = {"agents": "optimizer", "advisor": "advisor", "discriminators": "discriminators"}
        variables = self.experiment.learner.variables.items()
        networks = {
            network: [x for name, x in variables if name.startswith(prefix)]
            for network, prefix in prefixes.items()
        }
        before = tf.nest.map_structure(lambda x: x.numpy(), networks)
        if equation in (1, 4):
            self.advising.update_advisor(self.windows, self.values)
        elif equation == 2:
            decisions = tf.nn.softmax(self.values)
            self.advising.update_discriminators(self.windows, self.advice, decisions)
        else:
            self.agents.step(self.windows, SEED, self.advising.objective(self.windows, self.advice))
        changes = {
            name: np.concatenate([np.ravel(a - b) for a, b in zip(now, before[name], strict=True)])
            for name, now in networks.items()
        }
        return {name: change for name, change in changes.items() if np.count_nonzero(change) > 1}


@pytest.fixture(scope="module")
def unboosted():
    return Steps(*ADVERSARIAL)


@pytest.fixture(scope="module")
def boosted():
    return Steps("Advising.distillation_weight = 0.0", "Advising.boost_weight = 10.0")


@pytest.mark.parametrize(
    ("equation", "network"), [(1, "advisor"), (2, "discriminators"), (3, "agents")]
)
def test_each_equation_trains_only_its_own_network(unboosted, equation, network):
    assert list(unboosted.moves(equation)) == [network]


def test_the_discriminators_gradient_reaches_the_agents_and_the_advisor(unboosted, boosted):
    assert list(boosted.moves(4)) == ["advisor"]
    assert not np.allclose(boosted.moves(4)["advisor"], unboosted.moves(1)["advisor"], atol=1e-4)
    assert not np.allclose(boosted.moves(3)["agents"], unboosted.moves(3)["agents"], atol=1e-4)


def test_training_advice_obeys_the_action_mask(unboosted):
    advice = unboosted.advice.numpy()
    np.testing.assert_array_equal(advice > 0, np.broadcast_to(Loners.MASK, advice.shape))


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("Lala.episodes = 3", "at least Lala.episodes_per_cycle"),
        ("Lala.window = 0", "Lala.window must be"),
        ("Advising.temperature = 0.0", "Advising.temperature must be"),
        ("Advising.cost_tilt = 1.0", "need a function"),
        ("Discriminators.set_size = 5", "set_size must divide"),
        ("QTeam.network = @EquivariantQNetwork", "grid must be a function"),
        ("QTeam.gamma = 1.5", "QTeam.gamma must be"),
    ],
)
def test_impossible_settings_are_refused(binding, message):
    with pytest.raises(ValueError, match=message):
        build(Chairs(), *ADVERSARIAL, binding)


def test_costs_tilt_the_advice_towards_cheap_actions(unboosted):
    gin.external_configurable(lambda observation: tf.constant([1.0, 0, 1]), "second_is_free")
    tilted = Steps("Advising.cost = @second_is_free", "Advising.cost_tilt = 9.0")
    assert np.min(tilted.advice[..., 1]) > 0.9 > np.min(unboosted.advice[..., 1])
