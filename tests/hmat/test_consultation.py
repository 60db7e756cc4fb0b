import numpy as np
import pytest
import tensorflow as tf

from tests.hmat.teams import EXPERT, NOVICE, PEER, SEED, consult, small_team


def forward(policy, network, agent, x):
    names = ("kernel_0", "bias_0", "kernel_1", "bias_1")
    kernel, bias, out_kernel, out_bias = (
        policy.weights()[f"{network}/mlp/{n}"][agent] for n in names
    )
    return (np.maximum(x @ kernel + bias, 0) @ out_kernel + out_bias)[0]


def test_every_teacher_is_paired_with_every_other_learner():
    team = small_team(EXPERT, PEER, NOVICE)
    assert list(zip(team.teachers, team.students, strict=True)) == [(0, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize("frozen_knowledge", [True, False])
def test_equation_3_term_by_term(frozen_knowledge):
    team = small_team(PEER, PEER, PEER, frozen_knowledge=frozen_knowledge)
    team.learner.restart(SEED + 1)  # The live networks now differ from any frozen copy.
    o = np.random.default_rng(0).normal(size=(3, 2)).astype(np.float32)
    seen = consult(team, np.stack([-o, o]), [0.25, 0, 0]).teacher_observation()
    seen = tf.nest.map_structure(lambda x: x.numpy()[1], seen)
    intent = np.array([np.tanh(forward(team.policy, "actor", n, o[n])) for n in range(3)])
    for k, (i, j) in enumerate(zip(team.teachers, team.students, strict=True)):
        own, proposal = (np.tanh(forward(team.taught, "actor", i, o[n])) for n in (i, j))
        joints = np.stack([intent, intent])
        joints[:, i], joints[1, j] = own, proposal
        inputs = [np.concatenate([o.ravel(), joint.ravel()]) for joint in joints]
        expected = {
            "teacher_goal": own,
            "proposal": proposal,
            "student_goal": intent[j],
            "teacher_values": [forward(team.taught, "critic_1", i, x)[0] for x in inputs],
            "student_values": [forward(team.policy, "critic_1", j, x)[0] for x in inputs],
        }
        for name, value in expected.items():
            np.testing.assert_allclose(getattr(seen, name)[k], value, atol=1e-5, err_msg=name)
    assert seen.session[0] == 0.25
    assert np.allclose(seen.teacher_goal[0], intent[0]) != frozen_knowledge
