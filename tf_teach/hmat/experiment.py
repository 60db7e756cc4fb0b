"""The HMAT job: pre-train, train the teacher, evaluate it beside its controls, and export."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gin
import numpy as np

from environments.interface import BatchedEnvironment
from tf_teach.agents.preparation import Preparation
from tf_teach.agents.td3_export import export_team
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.td3_training import scorer
from tf_teach.agents.teammates import TEAM, Pretraining, Teammate
from tf_teach.agents.worker import Hierarchy
from tf_teach.analysis.plots import plot_curves
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.hmat import learned_teacher, paper_teacher, rules  # noqa: F401  For gin.
from tf_teach.hmat.advisor import Advisor
from tf_teach.hmat.animation import animate
from tf_teach.hmat.classroom import Classroom
from tf_teach.hmat.exports import export_advisor
from tf_teach.hmat.rewards import TeacherReward
from tf_teach.hmat.scores import summarize
from tf_teach.hmat.session_settings import Session
from tf_teach.hmat.teacher import Teacher
from tf_teach.hmat.teaching import STUDENTS, TEACHER, Course, Teaching
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run, assign

_TAUGHT = "taught"


@gin.configurable
class Hmat(Experiment):
    """Finds out how much an advisor speeds up a team's learning."""

    budget = "teaching_sessions"

    def __init__(
        self,
        environment: BatchedEnvironment = gin.REQUIRED,
        teammates: Sequence[Teammate] = gin.REQUIRED,
        student: Td3 = gin.REQUIRED,
        session: Session = gin.REQUIRED,
        advisor: Advisor = gin.REQUIRED,
        reward: TeacherReward = gin.REQUIRED,
        controls: dict[str, Advisor] | None = None,
        hierarchy: Hierarchy | None = None,
        clock: bool = False,
        oracle: Pretraining | None = None,
        teaching_sessions: int = 2,
        evaluation_sessions: int = 3,
        target_return: float | None = None,
    ) -> None:
        """
        Args:
            environment: The task.
            teammates: One per agent: what each knows, and whether it learns.
            student: The managers' learner.
            session: The teaching session.
            advisor: A teacher, which is trained first, or a fixed rule or an exported advisor.
            reward: What a teacher is paid.
            controls: Advisors to evaluate beside it, by their names in the summary.
            hierarchy: Managers and a worker; advice is on primitive actions if None.
            clock: Agents see the time left, and the time limit is a termination.
            oracle: A converged team, whose return is drawn as the ceiling.
            teaching_sessions: Sessions that train the teacher.
            evaluation_sessions: Sessions with fresh students for it, frozen, and each control.
            target_return: The return for `episodes_to_target`.
        """
        checks.instance(self, Td3, student=student)
        checks.instance(self, Session, session=session)
        checks.instance(self, TeacherReward, reward=reward)
        checks.count(
            self, teaching_sessions=teaching_sessions, evaluation_sessions=evaluation_sessions
        )
        if target_return is not None:
            checks.number(self, target_return=target_return)
        self.preparation = Preparation(self, environment, teammates, hierarchy, clock)
        self.classroom = Classroom(
            self.preparation.environment, teammates, student, session.frozen_knowledge
        )
        if not self.classroom.students:
            raise ConfigError("Hmat.teammates needs an agent that teaches and another that learns.")
        self.preparation.check_fits(self.classroom.team)
        self.teaching = Teaching(self.classroom, session, reward)
        self._oracle = None
        if oracle is not None:
            checks.instance(self, Pretraining, oracle=oracle)
            trainer = self.preparation.add(oracle)
            self._oracle = scorer(trainer.environment, trainer.team.actors, session.report_starts)
        self.advisor, self._reward, self._target = advisor, reward, target_return
        self._evaluations = self._courses(advisor, controls or {}, evaluation_sessions)
        trains = isinstance(advisor, Teacher)
        self._training = Course("teacher_training", advisor, teaching_sessions * trains, trains)

    def tables(self) -> dict[str, int]:
        tables = {STUDENTS: self.classroom.team.settings.replay_episodes}
        if isinstance(self.advisor, Teacher):
            tables[TEACHER] = self.advisor.td3.replay_episodes
        return self.preparation.tables() | tables

    def collection(self) -> Collection | None:
        if not self._training.trains:
            return None
        own = self.teaching.collection(self._training, self.preparation.known)
        return own._replace(variables=[*self.preparation.variables, *own.variables])

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        self._export(run)
        return self.summarize(run)

    def train(self, run: Run) -> None:
        """Runs every teaching session. Another call, with another run, compiles nothing."""
        self.preparation.run(run)
        known = self.preparation.known()
        run.track("classroom", self.teaching.state)
        for course in self._evaluations:
            run.track(f"advisor {course.name}", course.advisor.session_state)
        if isinstance(self.advisor, Teacher):
            self.advisor.agent.restart(run.seed_for("teacher"))
            run.track("teacher", self.advisor.agent.state)
            self.teaching.teach(run, self._training, known, self._training.name)
        for course in self._evaluations:
            # A longer budget puts more training before these, so they start again as new stages.
            stage = f"{course.name} after {self._training.sessions} teaching sessions"
            self.teaching.teach(run, course, known, stage)

    def close(self) -> None:
        self.preparation.close()

    def _courses(self, advisor: Advisor, controls: dict[str, Advisor], count: int) -> list[Course]:
        """The advisor's comes last, so that the run ends with a taught team."""
        if not isinstance(controls, dict) or _TAUGHT in controls:
            raise ConfigError(f"Hmat.controls must map names other than '{_TAUGHT}' to advisors.")
        checks.instance(self, Advisor, advisor=advisor)
        for control in controls.values():
            checks.instance(self, Advisor, controls=control)
            if isinstance(control, Teacher):
                raise ConfigError("Hmat.controls are not trained: use a rule or ExportedAdvisor.")
        # Sorted, since gin writes a dict in that order and its config.gin must repeat the run.
        advisors = [*sorted(controls.items()), (_TAUGHT, advisor)]
        for _, each in advisors:
            each.build(self.classroom)
        return [Course(name, each, count) for name, each in advisors]

    def _export(self, run: Run) -> None:
        room = self.classroom
        run.keep(TEAM, room.team.weights)
        export_team(room.environment, room.team.actors, run.root_dir / "export/team")
        if isinstance(self.advisor, Teacher):
            export_advisor(room, self.advisor, run.root_dir / "export/advisor")
        if room.environment.task.drawable:
            # Fresh students show the most advice. The taught ones are put back afterwards.
            taught, seed = [variable.numpy() for variable in room.state], run.seed_for("animation")
            room.restart(seed, self.preparation.known())
            advised = self.teaching.demonstrate(self.advisor, seed)
            animate(run.root_dir / "episode.gif", room, advised, seed)
            assign(room.state, taught)

    def summarize(self, run: Run) -> dict[str, Any]:
        """Logs and plots the mean learning curves, and returns the summary."""
        curves, scores = {}, {}
        for course in reversed(self._evaluations):
            episodes, returns = course.history(run, "return")
            given = np.median(course.history(run, "advice_given")[1][:, -1])
            curves[course.name.replace("_", " ")] = episodes, returns
            scores[course.name] = summarize(episodes, returns, self._target) | {"advice": given}
            tag = "return" if course.name == _TAUGHT else f"{course.name}/return"
            for step, value in zip(episodes, returns.mean(axis=0), strict=True):
                run.log(f"curve/{tag}", step, value)
        levels = {"oracle": self._oracle()} if self._oracle else {}
        plot_curves(
            run.root_dir / "learning_curves.png",
            curves,
            ylabel="return, unadvised",
            title=f"Fresh students, mean and spread of {len(returns)} teaching sessions",
            levels=levels,
        )
        oracle = {name: {"final_return": level} for name, level in levels.items()}
        return scores.pop(_TAUGHT) | scores | oracle | self._episode_counts(len(episodes))

    def _episode_counts(self, curve_points: int) -> dict[str, int]:
        session = self.teaching.settings
        sessions = self._training.sessions + sum(course.sessions for course in self._evaluations)
        learned = sessions * session.cycles * session.cycle_episodes
        repeats = max(self._reward.evaluations - 1, 0) * session.evaluation_episodes
        rewarding = self._training.sessions * session.cycles * repeats
        reporting = (sessions * curve_points + bool(self._oracle)) * session.report_starts
        spent = self.preparation.episodes + rewarding + reporting
        return {"episodes": learned, "simulator_episodes": learned + spent}
