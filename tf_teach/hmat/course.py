"""A series of teaching sessions with one advisor: the paper's Algorithm 1."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from tf_teach.agents import figures
from tf_teach.agents.collector import Tally
from tf_teach.agents.experience import Experience
from tf_teach.agents.loop import Clock, Loop, log_losses
from tf_teach.errors import ConfigError
from tf_teach.hmat.advisor import Advisor
from tf_teach.hmat.teacher import Teacher
from tf_teach.hmat.teaching import Advised, Teaching
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.collection import Collection, Iteration
from tf_teach.runs.run import Run

_RUNNING_MEAN_RATE = 0.1


class Course(Loop):
    """Takes fresh students through each session, with an advisor that doesn't learn.

    An iteration is the paper's cycle. All such courses meet the same students on the same starts,
    so their results pair up.

    Attributes:
        name: Labels its metrics.
        advisor: Who advises.
        exported: Whether the run's team comes from this course.
    """

    trains_teacher = exported = False

    def __init__(
        self, teaching: Teaching, name: str, advisor: Advisor, sessions: int, stage: str = ""
    ) -> None:
        self._teaching, self._settings = teaching, (settings := teaching.settings)
        extra = settings.evaluation_episodes
        super().__init__(stage or name, teaching.collector, settings.budget, sessions, extra)
        self.rationed_points = None if settings.report_every else teaching.reporting.points
        self.name, self.advisor = name, advisor

    def tag(self, session: int, metric: str) -> str:
        return f"{self.name}/session_{session + 1:02d}/{metric}"

    def learning_curves(self, run: Run) -> tuple[np.ndarray, ...]:
        """[T] positions, [sessions, T] returns, and the [T] mean episodes and steps played.

        Sessions whose points lie elsewhere than the first's are interpolated.
        """
        tags = [self.tag(session, "return") for session in range(self.sessions)]
        grid, sessions = run.history(tags[0])[0], []
        for tag in tags:
            positions, returns = run.history(tag)
            # Stretched so that each session's last point is kept as it is.
            positions = positions * (grid[-1] / positions[-1])
            sessions.append([np.interp(grid, positions, x) for x in (returns, *run.counts(tag))])
        returns, episodes, steps = np.swapaxes(sessions, 0, 1)
        return grid, returns, episodes.mean(axis=0), steps.mean(axis=0)

    def advice_given(self, run: Run) -> list[float]:
        """In each session."""
        return [run.history(self.tag(x, "advice_given"))[1][-1] for x in range(self.sessions)]

    def start(self, run: Run, clock: Clock) -> None:
        self._teaching.team.restart(self._seed(run, clock, "students"))
        self._teaching.students.table(run).clear()
        for variable in (self._teaching.tally, *self.advisor.session_state):
            variable.assign(tf.zeros_like(variable))

    def collect(self, run: Run, clock: Clock) -> Tally:
        advised = self._advise(run, clock)  # Phase I
        return self._assess(run, clock, advised)  # Phase II

    def update(self, run: Run, before: Clock, after: Clock) -> None:
        self._update_students(run, before, after)  # Phase III

    def evaluation_due(self, clock: Clock) -> bool:
        return clock.iteration % (self._settings.report_every or 1) == 0

    def evaluate(self, run: Run, clock: Clock) -> Scores | None:
        reporting = self._teaching.reporting
        scores = reporting.evaluator(figures.starts_seed(run, self._settings.report_seed))
        reporting.note(run, scores, clock, self.exported)
        self.log_point(run, self.tag(clock.session, "return"), clock, scores.mean_return)
        return scores

    def _advise(self, run: Run, clock: Clock) -> Advised:
        at_random = self._advises_at_random(clock)
        if isinstance(self.advisor, Teacher):
            self.advisor.mode.assign([self.trains_teacher, at_random])
        return self._teaching.play(
            self.advisor,
            self._seed(run, clock, "advised"),
            self._session_features(clock),
            np.float32(clock.iteration < self._settings.random_cycles),
            np.float32(0 if at_random else self.advisor.imitation),
        )

    def _assess(self, run: Run, clock: Clock, advised: Advised) -> Tally:
        """Plays the evaluation episodes, stores all that was played, and pays the teacher."""
        teaching, feedback = self._teaching, self._teaching.feedback
        tally, (mean_return, given, rate, distance) = np.split(advised.figures.numpy(), [3])
        session, returns_after = self._session_features(clock), np.float32(0)
        teaching.students.add(run, advised.for_students)
        if self._settings.evaluation_episodes or self.trains_teacher:
            feedback.update_temporary(advised.for_students, self._seed(run, clock, "temporary"))
        if self._settings.evaluation_episodes:
            played, more, mean = feedback.evaluate(self._seed(run, clock, "evaluation"))
            teaching.students.add(run, played)
            tally, returns_after = tally + more.numpy(), mean.numpy()
        totals = teaching.tally.numpy()
        totals[0] += given
        weight = _RUNNING_MEAN_RATE if clock.iteration else 1.0
        totals[1:] += weight * ([mean_return, returns_after] - totals[1:])
        teaching.tally.assign(totals)
        after = clock.after(Tally(*tally.tolist()))
        self._metrics = {
            "advised_return": mean_return,
            "advice_rate": rate,
            "distance_to_teacher": distance,
            "advice_given": totals[0],
        }
        tally[1] += self._pay_teacher(
            run, clock, advised, returns_after, (session, self._session_features(after))
        )
        return Tally(*tally.tolist())

    def _pay_teacher(
        self, run: Run, clock: Clock, advised: Advised, returns_after: np.float32, sessions: tuple
    ) -> float:
        """Returns the steps that this took. `sessions` are the features before and after."""
        return 0.0

    def _update_students(self, run: Run, before: Clock, after: Clock) -> None:
        self._log_metrics(run, after)
        rate = 1 - (1 - self._settings.final_rate) * self.progress(before)
        sample, seed = self._teaching.students.sample(run), self._seed(run, before, "learn")
        losses = self._teaching.team.learner.update(sample, seed, rate)
        log_losses(run, self.tag(after.session, "students"), self.position(after), losses)

    def _advises_at_random(self, clock: Clock) -> bool:
        return False

    def _log_metrics(self, run: Run, clock: Clock) -> None:
        for metric, value in self._metrics.items():
            run.log(self.tag(clock.session, metric), self.position(clock), value)

    def _session_features(self, clock: Clock) -> np.ndarray:
        left = max(1 - self.progress(clock), 0)
        return np.array([left, *self._teaching.tally.numpy()[1:]], np.float32)

    def _seed(self, run: Run, clock: Clock, purpose: str) -> np.ndarray:
        return run.seed_for(self.trains_teacher, clock.session, clock.iteration, purpose)


class TeacherTraining(Course):
    """The course in which a teacher explores and learns.

    On several hosts, each collector takes its own students through whole sessions, and the learner
    does phase IV alone.

    Attributes:
        experience: The teacher's replay table.
        collection: A collector's cycle.
    """

    trains_teacher = True
    advisor: Teacher

    def __init__(self, teaching: Teaching, teacher: Teacher, sessions: int) -> None:
        super().__init__(teaching, "teacher_training", teacher, sessions)
        self.experience: Experience = teaching.feedback.prepare(teacher)
        shared = list(teacher.learner.policy.variables.values())
        self.collection = Collection(self.experience.name, shared, self._cycle_for_learner, 4)
        self._collector_clock: Clock | None = None
        if self.unit == "episodes":
            self.check_learns(sessions * teaching.settings.cycles)

    def check_learns(self, cycles: int) -> None:
        """Refuses a course of so few cycles that the teacher is never updated."""
        teacher = self.advisor
        if cycles - cycles % teacher.update_every < max(teacher.random_cycles, 1):
            name = type(teacher).__name__
            raise ConfigError(
                f"The teacher would learn nothing in {cycles} cycles, with {name}.random_cycles = "
                f"{teacher.random_cycles} and {name}.update_every = {teacher.update_every}. Lower "
                "those, or raise Hmat.teaching_sessions."
            )

    def start(self, run: Run, clock: Clock) -> None:
        if not self._awaits_collectors(run):
            super().start(run, clock)

    def collect(self, run: Run, clock: Clock) -> Tally:
        if not self._awaits_collectors(run):
            return super().collect(run, clock)
        *tally, reward = run.gather(self.collection, clock.all_iterations).tolist()
        self._metrics = {"teacher_reward": reward}
        return Tally(*tally)

    def update(self, run: Run, before: Clock, after: Clock) -> None:
        if self._awaits_collectors(run):
            self._log_metrics(run, after)
        else:
            self._update_students(run, before, after)  # Phase III
        if self._collector_clock is None:
            self._update_teacher(run, before, after)  # Phase IV

    def evaluate(self, run: Run, clock: Clock) -> Scores | None:
        return None if run.shares(self.experience.name) else super().evaluate(run, clock)

    def _awaits_collectors(self, run: Run) -> bool:
        return run.shares(self.experience.name) and self._collector_clock is None

    def _cycle_for_learner(self, run: Run, iteration: Iteration) -> list[float]:
        before = (self._collector_clock or Clock())._replace(all_iterations=iteration.step)
        self._collector_clock = before
        self._collector_clock = after = self.iterate(run, before)
        played = after.all_episodes - before.all_episodes, after.all_steps - before.all_steps
        return [*played, 0.0, self._metrics["teacher_reward"]]

    def _advises_at_random(self, clock: Clock) -> bool:
        return clock.all_iterations < self.advisor.random_cycles

    def _pay_teacher(
        self, run: Run, clock: Clock, advised: Advised, returns_after: np.float32, sessions: tuple
    ) -> float:
        seed = self._seed(run, clock, "evaluation")
        experience, reward, steps = self._teaching.feedback.teacher_experience(
            self.advisor, advised.trajectory, returns_after, seed, *sessions
        )
        self.experience.add(run, experience)
        self._metrics["teacher_reward"] = float(reward)
        return float(steps)

    def _update_teacher(self, run: Run, before: Clock, after: Clock) -> None:
        teacher, done = self.advisor, after.all_iterations
        if done >= teacher.random_cycles and done % teacher.update_every == 0:
            sample, seed = self.experience.sample(run), self._seed(run, before, "teacher")
            position = int(getattr(after, f"all_{self.unit}"))
            log_losses(run, "teacher", position, teacher.learner.update(sample, seed))
