"""Teaching sessions: the paper's Algorithm 1."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from environments.rollout import Episodes
from tf_teach.agents.preparation import Known
from tf_teach.agents.td3_training import log_losses, scorer
from tf_teach.agents.transitions import Transitions
from tf_teach.compute.compiled import Compiled
from tf_teach.hmat.advisor import Advisor
from tf_teach.hmat.classroom import Classroom
from tf_teach.hmat.feedback import Feedback
from tf_teach.hmat.protocol import play_advised
from tf_teach.hmat.rewards import TeacherReward
from tf_teach.hmat.session_settings import Session
from tf_teach.hmat.teacher import Teacher
from tf_teach.runs.experiment import Collection, Turn
from tf_teach.runs.run import Run

STUDENTS, TEACHER = "students", "teacher"
"""The names of the two replay tables."""

_RUNNING_MEAN_RATE = 0.1
_NO_LIMIT = np.iinfo(np.int32).max


@dataclasses.dataclass(frozen=True)
class Course:
    """A series of teaching sessions with one advisor.

    Attributes:
        name: Labels its metrics.
        advisor: Who advises.
        sessions: How many there are.
        trains: Whether the advisor is a teacher that explores and learns. Courses that don't
            train meet the same students on the same starts, so their results pair up.
    """

    name: str
    advisor: Advisor
    sessions: int
    trains: bool = False

    @property
    def label(self) -> str:
        return "training the teacher" if self.trains else f"evaluating {self.name}"

    def tag(self, session: int, metric: str) -> str:
        return f"{self.name}/session_{session + 1:02d}/{metric}"

    def history(self, run: Run, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """A metric's [T] episodes and [sessions, T] values."""
        logged = [run.history(self.tag(session, metric)) for session in range(self.sessions)]
        return logged[0][0], np.stack([values for _, values in logged])


class Advised(NamedTuple):
    """Phase I's result. `tally` is the mean return, advice given, advice rate and goal distance."""

    episodes: Episodes
    transitions: Transitions
    tally: tf.Tensor


class _Cycle(NamedTuple):
    run: Run
    course: Course
    session: int
    number: int
    taught_for: int  # The cycles that the teacher has had, over all sessions and collectors.

    def seed(self, purpose: str) -> np.ndarray:
        return self.run.seed_for(self.course.trains, self.session, self.number, purpose)


class Teaching:
    """Runs courses on one classroom. Each function is compiled once, for all sessions."""

    def __init__(self, classroom: Classroom, settings: Session, reward: TeacherReward) -> None:
        self.classroom, self.settings = classroom, settings
        self.feedback = Feedback(classroom, settings, reward)
        environment = classroom.environment
        self.score = scorer(environment, classroom.team.actors, settings.report_starts)
        self.play = Compiled(self._play, environment.compilable)
        # Advice given so far, then the running mean returns of advised and evaluation episodes.
        self._tally = tf.Variable(np.zeros(3))
        self._layout = Transitions.layout(environment.spec.max_steps, classroom.team.shape)

    @property
    def state(self) -> list[tf.Variable]:
        return [*self.classroom.state, self._tally]

    def teach(self, run: Run, course: Course, known: Known, stage: str) -> None:
        """Runs what remains of a course, with fresh students for each session."""
        self._open(run, course)
        steps = course.sessions * self.settings.cycles
        for step in run.steps(stage, steps, course.label):
            cycle = _Cycle(run, course, *divmod(step, self.settings.cycles), step)
            if course.trains and run.shares(TEACHER):
                reward = run.gather(self.collection(course, lambda: known), step, steps)
                self._log(cycle, "teacher_reward", reward)
                self._update_teacher(cycle)
                continue
            if cycle.number == 0:
                self._start_session(cycle, known)
                run.log(course.tag(cycle.session, "return"), 0, self.score())
            self._cycle(cycle)
            done = cycle.number + 1
            if done % self.settings.report_every == 0 or done == self.settings.cycles:
                self._log(cycle, "return", self.score())

    def collection(self, course: Course, known: Callable[[], Known]) -> Collection:
        """A collector takes its own students through whole sessions, a cycle at each turn."""
        assert isinstance(course.advisor, Teacher)

        def collect(run: Run, turn: Turn) -> float:
            cycle = _Cycle(run, course, *divmod(turn.number, self.settings.cycles), turn.step)
            if cycle.number == 0:
                self._open(run, course)
                self._start_session(cycle, known())
            return self._cycle(cycle)

        return Collection(TEACHER, course.advisor.agent.actors.variables, collect)

    def demonstrate(self, advisor: Advisor, seed: np.ndarray) -> Episodes:
        """Advised episodes as at the start of a session, from which nobody learns."""
        budget = np.int32(_NO_LIMIT if advisor.budget is None else advisor.budget)
        session = self._session_features(0, np.zeros(3))
        return self.play(advisor, seed, session, np.float32(0), budget, np.float32(0)).episodes

    def _cycle(self, cycle: _Cycle) -> float:
        """Returns the teacher's mean reward. A collector leaves the last phase to the learner."""
        advised, session = self._advise(cycle)  # Phase I
        evaluation, reward = self._evaluate(cycle, advised, session)  # Phase II
        self._update_students(cycle, [advised.transitions, *evaluation])  # Phase III
        if cycle.course.trains and not cycle.run.shares(TEACHER):
            self._update_teacher(cycle)  # Phase IV
        return reward

    def _open(self, run: Run, course: Course) -> None:
        self._students = run.table(STUDENTS, self._layout)
        if isinstance(course.advisor, Teacher):
            course.advisor.exploring.assign(course.trains)
            course.advisor.at_random.assign(False)
            steps, shape = self.classroom.environment.spec.max_steps, course.advisor.agent.shape
            self._teacher = run.table(TEACHER, Transitions.layout(steps, shape))

    def _start_session(self, cycle: _Cycle, known: Known) -> None:
        self.classroom.restart(cycle.seed("students"), known)
        self._students.clear()
        for variable in (self._tally, *cycle.course.advisor.session_state):
            variable.assign(tf.zeros_like(variable))

    def _advise(self, cycle: _Cycle) -> tuple[Advised, np.ndarray]:
        advisor, tally = cycle.course.advisor, self._tally.numpy()
        at_random = False
        if cycle.course.trains:
            assert isinstance(advisor, Teacher)
            at_random = cycle.taught_for < advisor.random_cycles
            advisor.at_random.assign(at_random)
        session = self._session_features(cycle.number, tally)
        advised = self.play(
            advisor,
            cycle.seed("advised"),
            session,
            np.float32(cycle.number < self.settings.random_cycles),
            np.int32(_NO_LIMIT if advisor.budget is None else advisor.budget - tally[0]),
            np.float32(0 if at_random else advisor.imitation),
        )
        return advised, session

    def _evaluate(
        self, cycle: _Cycle, advised: Advised, session: np.ndarray
    ) -> tuple[list[Transitions], float]:
        evaluation, returns_after, seed = [], np.float32(0), cycle.seed("evaluation")
        if self.settings.evaluation_episodes or cycle.course.trains:
            self.feedback.update_temporary(advised.transitions, cycle.seed("temporary"))
        if self.settings.evaluation_episodes:
            transitions, mean_return = self.feedback.evaluate(seed)
            evaluation, returns_after = [transitions], mean_return.numpy()
        next_session = self._account(cycle, advised, returns_after)
        if not cycle.course.trains:
            return evaluation, 0.0
        experience, reward = self.feedback.teacher_experience(
            cycle.course.advisor, advised.episodes, returns_after, seed, session, next_session
        )
        self._teacher.add(experience)
        self._log(cycle, "teacher_reward", reward)
        return evaluation, float(reward)

    def _update_students(self, cycle: _Cycle, experience: list[Transitions]) -> None:
        team = self.classroom.team
        for transitions in experience:
            self._students.add(transitions)
        rate = 1 - (1 - self.settings.final_rate) * cycle.number / self.settings.cycles
        sample = self._students.sample(team.settings.sampled_episodes)
        losses = team.learn(sample, cycle.seed("learn"), rate)
        log_losses(
            cycle.run, cycle.course.tag(cycle.session, STUDENTS), self._episodes(cycle), losses
        )

    def _update_teacher(self, cycle: _Cycle) -> None:
        teacher, done = cycle.course.advisor, cycle.taught_for + 1
        assert isinstance(teacher, Teacher)
        if done >= teacher.random_cycles and done % teacher.update_every == 0:
            sample = self._teacher.sample(teacher.td3.sampled_episodes)
            losses = teacher.agent.learn(sample, cycle.seed("teacher"))
            log_losses(cycle.run, TEACHER, done * self.settings.cycle_episodes, losses)

    def _account(self, cycle: _Cycle, advised: Advised, returns_after: np.float32) -> np.ndarray:
        """Logs the cycle's advice, and returns the session features that follow it."""
        mean_return, given, advice_rate, distance = advised.tally.numpy()
        tally = self._tally.numpy()
        tally[0] += given
        rate = _RUNNING_MEAN_RATE if cycle.number else 1.0
        tally[1:] += rate * ([mean_return, returns_after] - tally[1:])
        self._tally.assign(tally)
        self._log(cycle, "advised_return", mean_return)
        self._log(cycle, "advice_rate", advice_rate)
        self._log(cycle, "distance_to_teacher", distance)
        self._log(cycle, "advice_given", tally[0])
        return self._session_features(cycle.number + 1, tally)

    def _play(
        self,
        advisor: Advisor,
        seed: tf.Tensor,
        session: tf.Tensor,
        warming_up: tf.Tensor,
        budget: tf.Tensor,
        imitation: tf.Tensor,
    ) -> Advised:
        room, settings = self.classroom, self.settings
        explores = np.arange(settings.advised_episodes) < settings.exploring_episodes
        noise = room.team.settings.exploration_noise * room.among(room.team.learners)
        episodes = play_advised(
            room,
            advisor,
            seed,
            session,
            explores[:, None, None] * noise,
            warming_up * room.among(room.novices),
            budget,
            settings.lead_by_example,
        )
        given = tf.reduce_sum(tf.cast(episodes.extras.advice.advise, tf.float32))
        chances = tf.cast(tf.reduce_sum(episodes.lengths), tf.float32) * len(room.students)
        played = tf.reduce_any(episodes.active, axis=-1, keepdims=True)
        distance = tf.reduce_sum(tf.where(played, episodes.extras.distance, 0.0)) / chances
        return Advised(
            episodes,
            Transitions.of(episodes, tf.where(episodes.extras.guided, imitation, 0.0)),
            tf.stack([tf.reduce_mean(episodes.returns), given, given / chances, distance]),
        )

    def _session_features(self, cycles_done: int, tally: np.ndarray) -> np.ndarray:
        return np.array([1 - cycles_done / self.settings.cycles, *tally[1:]], np.float32)

    def _episodes(self, cycle: _Cycle) -> int:
        return (cycle.number + 1) * self.settings.cycle_episodes

    def _log(self, cycle: _Cycle, metric: str, value: float) -> None:
        cycle.run.log(cycle.course.tag(cycle.session, metric), self._episodes(cycle), value)
