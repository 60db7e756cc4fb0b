"""The HMAT job: pre-train, train the teacher, evaluate it beside its controls, and export."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from tf_teach.agents import catalog, figures  # noqa: F401  `catalog` is for gin.
from tf_teach.agents.hierarchy.worker import Hierarchy
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.loop import Clock
from tf_teach.agents.pretraining import Pretraining
from tf_teach.agents.teammates import Teammate
from tf_teach.analysis.plots import plot_curves
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.hmat import learned_teacher, paper_teacher, rules  # noqa: F401  For gin.
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advisor
from tf_teach.hmat.animation import animate
from tf_teach.hmat.course import Course, TeacherTraining
from tf_teach.hmat.exports import export_advisor
from tf_teach.hmat.rewards import TeacherReward
from tf_teach.hmat.scores import summarize
from tf_teach.hmat.session_settings import Session
from tf_teach.hmat.teacher import Teacher
from tf_teach.hmat.teaching import Teaching
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run, assign
from tf_teach.terminal import progress

_TAUGHT = "taught"
_RESERVED = (
    *(_TAUGHT, "teacher_training"),
    *("best_at", "better_than_random", "exported_team", "oracle", "random_policy", "steps"),
)


@gin.configurable
class Hmat(Experiment):
    """Finds out how much an advisor speeds up a team's learning."""

    budget = "teaching_sessions"

    def __init__(
        self,
        environment: BatchedEnvironment = gin.REQUIRED,
        teammates: Sequence[Teammate] = gin.REQUIRED,
        student: LearnerBuilder = gin.REQUIRED,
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
        keep_best: bool = True,
    ) -> None:
        """
        Args:
            environment: The task.
            teammates: One per agent: what each knows, and whether it learns.
            student: The managers' learner: a `Td3`, or another `LearnerBuilder`.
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
            keep_best: Exports the taught team at its best point. False takes the last.
        """
        checks.instance(self, BatchedEnvironment, environment=environment)
        check_builder(self, student=student)
        checks.instance(self, Session, session=session)
        checks.instance(self, TeacherReward, reward=reward)
        checks.count(
            self, teaching_sessions=teaching_sessions, evaluation_sessions=evaluation_sessions
        )
        if target_return is not None:
            checks.number(self, target_return=target_return)
        checks.flag(self, keep_best=keep_best)
        frozen = session.frozen_knowledge
        self.team = AdvisingTeam(self, environment, student, teammates, hierarchy, clock, frozen)
        self.teaching = Teaching(self.team, session, reward, keep_best)
        self._reporting = reporting = self.teaching.reporting
        self._oracle = None
        if oracle is not None:
            checks.instance(self, Pretraining, oracle=oracle)
            expert = self.team.expert(oracle)
            self._oracle = reporting.like_the_curve(expert.learner.policy, expert.environment)
        checks.instance(self, Advisor, advisor=advisor)
        self.advisor, self._reward, self._target = advisor, reward, target_return
        self.training: TeacherTraining | None = None
        if isinstance(advisor, Teacher):
            self.training = TeacherTraining(self.teaching, advisor, teaching_sessions)
        else:
            advisor.build(self.team)
        self._evaluations = self._courses(controls or {}, evaluation_sessions)
        self._evaluations[-1].exported = True

    def tables(self) -> dict[str, int]:
        own = [self.teaching.students, *([self.training.experience] if self.training else [])]
        return self.team.tables() | {table.name: table.capacity for table in own}

    def collection(self) -> Collection | None:
        if not self.training:
            return None
        own = self.training.collection
        return own._replace(variables=[*self.team.pretrained_variables, *own.variables])

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        self._export(run)
        return self.summarize(run)

    def train(self, run: Run) -> None:
        """Runs every teaching session. Another call, with another run, compiles nothing."""
        self.team.pretrain(run)
        self.team.restart(run.seed_for("frozen agents"))
        self._reporting.start(run, self._starts(run))
        run.track("students", self.team.variables)
        run.track("advice tally", [self.teaching.tally])
        run.track("advised episodes", self.teaching.collector.variables, finite=False)
        for course in self._evaluations:
            run.track(f"advisor {course.name}", course.advisor.session_state)
        if self.training:
            learner = self.training.advisor.learner
            learner.restart(run.seed_for("teacher"))
            run.track("teacher", learner.variables)
            self.training.run(run, "training the teacher")
            self.training.check_learns(self.training.clock(run).all_iterations)
        for course in self._evaluations:
            if course.exported and self._reporting.best:
                self._reporting.best.track(run, course.stage)
            course.run(run, f"evaluating {course.name}")

    def summarize(self, run: Run) -> dict[str, Any]:
        """Logs and plots the mean learning curves, and returns the summary."""
        curves, agents = {}, self.team.shape[0]
        rows: dict[str, dict[str, Any]] = {}
        for course in reversed(self._evaluations):
            positions, returns, episodes, steps = course.learning_curves(run)
            curves[course.name.replace("_", " ")] = positions, returns
            scores = summarize(episodes, returns, self._target)
            final = figures.return_figures(np.median(returns[:, -1]), agents)
            rows[course.name] = final | scores | {"advice": np.median(course.advice_given(run))}
            tag = "return" if course.name == _TAUGHT else f"{course.name}/return"
            for position, value, *counts in zip(
                positions, returns.mean(0), episodes, steps, strict=True
            ):
                run.log(f"curve/{tag}", position, value, counts)
        with self._reporting.exported_weights():
            scored = {"exported_team": self._reporting.evaluator(run.seed_for("final evaluation"))}
        if self._oracle:
            scored["oracle"] = self._oracle(self._starts(run))
        rows |= {name: figures.returns_of(scores) for name, scores in scored.items()}
        plot_curves(
            run.root_dir / "learning_curves.png",
            curves,
            xlabel=f"training {course.unit}",
            ylabel="return, unadvised",
            title=f"Fresh students, mean and spread of {len(returns)} teaching sessions",
            levels={"oracle": scored["oracle"].mean_return} if self._oracle else {},
        )
        rows |= self._reporting.summary(scored["exported_team"])
        return rows.pop(_TAUGHT) | rows | self._costs(run, *scored.values())

    def close(self) -> None:
        self.team.close()

    def _starts(self, run: Run) -> np.ndarray:
        return figures.starts_seed(run, self.teaching.settings.report_seed)

    def _courses(self, controls: dict[str, Advisor], sessions: int) -> list[Course]:
        """The advisor's comes last, so that the run ends with a taught team."""
        if not isinstance(controls, dict) or controls.keys() & _RESERVED:
            names = ", ".join(map(repr, _RESERVED))
            raise ConfigError(f"Hmat.controls must map names other than {names} to advisors.")
        for control in controls.values():
            checks.instance(self, Advisor, controls=control)
            if isinstance(control, Teacher):
                raise ConfigError("Hmat.controls are not trained: use a rule or ExportedAdvisor.")
            control.build(self.team)
        # A longer budget puts more training before these, so they start again as new stages.
        after = f"after {self.training.sessions if self.training else 0} teaching sessions"
        # Sorted, since gin writes a dict in that order and its config.gin must repeat the run.
        advisors = [*sorted(controls.items()), (_TAUGHT, self.advisor)]
        return [Course(self.teaching, name, x, sessions, f"{name} {after}") for name, x in advisors]

    def _export(self, run: Run) -> None:
        team = self.team
        with self._reporting.exported_weights():
            team.save(run)
        if tf.nest.flatten(team.taught.initial_state(1)):
            progress.say(
                "The advisor is not exported: its signatures can't carry an expert's memory."
            )
        elif isinstance(self.advisor, Teacher):
            export_advisor(team, self.advisor, run.root_dir / "export/advisor")
        if team.task.drawable:
            # Fresh students show the most advice. The taught ones are put back afterwards.
            taught = {name: variable.numpy() for name, variable in team.variables.items()}
            team.restart(seed := run.seed_for("animation"))
            animate(
                run.root_dir / "episode.gif",
                team,
                self.teaching.demonstrate(self.advisor, seed),
                seed,
            )
            assign(team.variables, taught)

    def _costs(self, run: Run, *scored: Scores) -> dict[str, Any]:
        settings, pretraining = self.teaching.settings, self.team.pretraining_cost
        courses = [*self._evaluations, *([self.training] if self.training else [])]
        clocks = [course.clock(run) for course in courses]
        total = Clock(*np.sum(clocks, axis=0))
        repeats = max(self._reward.evaluations - 1, 0) * settings.evaluation_episodes
        rewarding = repeats * clocks[-1].all_iterations if self.training else 0
        tags = [x.tag(session, "return") for x in courses for session in range(x.sessions)]
        points = sum(len(run.history(tag)[0]) for tag in tags)
        episodes, steps = self._reporting.cost(total, points, *scored)
        beside = pretraining.episodes + rewarding + episodes
        return {
            "episodes": int(total.all_episodes),
            "simulator_episodes": int(total.all_episodes + beside),
            "steps": figures.step_counts(total.all_steps, steps, pretraining.steps),
        }
