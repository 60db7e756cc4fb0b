import numpy as np
import pytest
import tensorflow as tf

from tests.hmat.teams import PEER, SEED, SMALL, small_team
from tf_teach.errors import ConfigError
from tf_teach.hmat import rewards, rules
from tf_teach.hmat.course import Course, TeacherTraining
from tf_teach.hmat.learned_teacher import LearnedTeacher
from tf_teach.hmat.paper_teacher import PaperTeacher
from tf_teach.hmat.session_settings import Session
from tf_teach.hmat.teaching import Teaching
from tf_teach.runs.job import default_replay

TABLES = {"students": 100, "teacher": 100}
PAPER = Session(
    cycles=3, advised_episodes=1, evaluation_episodes=2, temporary_updates=4, report_starts=4
)


def values(variables):
    return np.concatenate([np.ravel(variable.numpy()) for variable in variables.values()])


@pytest.fixture(scope="module")
def paper():
    teaching = Teaching(small_team(PEER, PEER, frozen_knowledge=False), PAPER, rewards.PairedGain())
    training = TeacherTraining(teaching, PaperTeacher(SMALL, random_cycles=1, update_every=1), 1)
    training.advisor.learner.restart(SEED)
    return teaching, training


def test_a_second_session_traces_nothing(paper, open_run, monkeypatch):
    _, training = paper
    graphs, create = [], tf.Graph.__init__
    monkeypatch.setattr(tf.Graph, "__init__", lambda self: graphs.append(self) or create(self))
    with open_run(TABLES, replay=default_replay()) as run:
        training.run(run)
        after_one, weights = len(graphs), values(training.advisor.learner.policy.variables)
        monkeypatch.setattr(training, "sessions", 2)
        training.run(run)
        # Each cycle plays one advised episode, and two evaluation episodes twice.
        assert training.clock(run).all_steps == 2 * 3 * (1 + 2 * 2) * 4
    assert 0 < after_one == len(graphs)
    assert np.any(weights != values(training.advisor.learner.policy.variables))


@pytest.mark.both_stacks
def test_no_experience_leaks_between_sessions_but_the_teachers_persists(
    paper, open_run, monkeypatch
):
    _, training = paper
    replay, session, rows = default_replay(), [0], {0: set(), 1: set(), 2: set()}
    add, sample = replay.add, replay.sample

    def adding(name, new):
        rows[session[0]] |= {row.tobytes() for row in new}
        add(name, new)

    def sampling(name, *sizes):
        drawn = sample(name, *sizes)
        assert name == "teacher" or {row.tobytes() for row in drawn} <= rows[session[0]]
        return drawn

    replay.add, replay.sample = adding, sampling
    with open_run(TABLES, replay=replay) as run:
        for session[0] in range(3):
            monkeypatch.setattr(training, "sessions", session[0] + 1)
            training.run(run)
        assert (replay.size("students"), replay.size("teacher")) == (3 * 3, 3 * 3 * 1)
    assert not rows[0] & rows[1]


def test_the_temporary_update_leaves_the_real_weights_and_optimisers_alone(paper):
    teaching, training = paper
    real, temporary = teaching.team.learner, teaching.feedback.temporary
    session = np.float32([1, 0, 0])
    advised = teaching.play(training.advisor, SEED, session, np.float32(0), np.float32(1))
    real.update(tf.nest.map_structure(np.asarray, advised.for_students), SEED)
    before = values(real.variables)
    teaching.feedback.update_temporary(advised.for_students, SEED)
    np.testing.assert_array_equal(values(real.variables), before)
    assert temporary.variables["updates"] == real.variables["updates"] + 4
    assert (
        0 < np.abs(values(temporary.policy.variables) - values(real.policy.variables)).max() < 0.05
    )

    after = teaching.feedback.evaluate(SEED)[2]
    experience, *_ = teaching.feedback.teacher_experience(
        training.advisor, advised.trajectory, after.numpy(), SEED, session, session
    )
    assert np.any(experience.observation[:, 0] != experience.observation[:, 1])
    np.testing.assert_allclose(experience.reward[experience.active], experience.reward[0, 0, 0])
    assert 0 < abs(experience.reward[0, 0, 0]) < 0.2 * abs(after)


def test_each_session_starts_from_fresh_weights_and_a_frozen_teacher_stays(paper, open_run):
    teaching, training = paper
    frozen, course = (
        values(training.advisor.learner.variables),
        Course(teaching, "c", training.advisor, 2),
    )
    with open_run(TABLES) as run:
        course.run(run)
        starts = course.learning_curves(run)[1][:, 0]
    assert teaching.team.learner.variables["updates"] == 3 * SMALL.updates
    assert starts[0] != starts[1]
    np.testing.assert_array_equal(values(training.advisor.learner.variables), frozen)


def test_a_budget_renews_each_session_and_a_cost_lowers_the_reward(open_run):
    team, settings = small_team(PEER, PEER), Session(cycles=3, advice_cost=1000, report_starts=4)
    teaching = Teaching(team, settings, rewards.EpisodeReward())
    assert teaching.feedback.temporary is team.learner  # This reward needs no temporary update.
    with open_run(TABLES) as run:
        for course in (
            TeacherTraining(teaching, LearnedTeacher(SMALL, random_cycles=6, budget=7), 2),
            Course(teaching, "rule", rules.EarlyAdvising(budget=7), 2),
        ):
            course.run(run)
            assert course.advice_given(run) == [7, 7]
        reward = run.history("teacher_training/session_01/teacher_reward")[1]
    assert reward[0] < -100 < reward[-1]


@pytest.mark.parametrize(
    "timetable", [{"random_cycles": 7}, {"random_cycles": 5, "update_every": 4}]
)
def test_a_teacher_that_would_never_be_updated_is_refused(paper, timetable):
    with pytest.raises(ConfigError, match="learn nothing in 6 cycles"):
        TeacherTraining(paper[0], LearnedTeacher(SMALL, **timetable), 2)
