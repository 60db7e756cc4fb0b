"""The HMAT advisor as a SavedModel, out and back in."""

from __future__ import annotations

from pathlib import Path

import gin
import tensorflow as tf

from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.consultation import Consultation, TeacherObservation
from tf_teach.hmat.teacher import Teacher
from tf_teach.policies.policy import observing
from tf_teach.policies.saved_model import export, load, signature


def export_advisor(team: AdvisingTeam, teacher: Teacher, directory: Path) -> Path:
    """Writes the frozen teacher with the actors and critics that it advises from."""
    agents, observation_size, goal_size = team.shape
    pairs, state_size = len(team.students), team.environment.spec.state_size
    goals, values = [pairs, goal_size], [pairs, 2]
    seen = {"observation": [agents, observation_size]}
    told = {**seen, "intent": [agents, goal_size]}
    for_critics = {"global_state": [state_size]} if state_size else {}

    def consult(intent: tf.Tensor, session: tf.Tensor, **observed: tf.Tensor) -> Consultation:
        view = Consultation(team, observing(**observed), session)
        view.intent = intent
        return view

    @signature(**told)
    def propose(**given: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"joint_goals": consult(session=tf.zeros(3), **given).joint_goals}

    @signature(**told, student_values=values, session=[3], **for_critics)
    def advise(student_values: tf.Tensor, **rest: tf.Tensor) -> dict[str, tf.Tensor]:
        view = consult(**rest)
        view.student_values = student_values
        return teacher.decide(view.teacher_observation())._asdict()

    @signature(
        **seen,
        **dict.fromkeys(("teacher_goal", "proposal", "student_goal"), goals),
        **dict.fromkeys(("teacher_values", "student_values"), values),
        session=[3],
    )
    def decide(**parts: tf.Tensor) -> dict[str, tf.Tensor]:
        return teacher.decide(TeacherObservation(**parts))._asdict()

    module = tf.Module()
    module.parameters = [
        *team.taught.variables.values(),
        *teacher.learner.policy.variables.values(),
    ]
    module.pairs = tf.Variable(list(zip(team.teachers, team.students, strict=True)))
    signatures = {"serving_default": advise, "propose": propose, "decide": decide}
    return export(module, signatures, directory)


@gin.configurable
class ExportedAdvisor(Advisor):
    """Advises from an earlier run's export. It does not learn."""

    def __init__(
        self, path: str = gin.REQUIRED, own_knowledge: bool = True, budget: int | None = None
    ) -> None:
        """
        Args:
            path: A run's `export/advisor`, or one version in it.
            own_knowledge: True advises from the actors and critics in the export. False applies
                its when and what to the knowledge of this run's teachers.
            budget: See `Advisor`.
        """
        super().__init__(budget)
        checks.flag(self, own_knowledge=own_knowledge)
        self._path, self._own_knowledge = path, own_knowledge
        self._model = load(Path(path), "propose")

    def build(self, team: AdvisingTeam) -> None:
        inputs = self._model.signatures["propose"].structured_input_signature[1]
        shape = (*inputs["observation"].shape[1:], inputs["intent"].shape[-1])
        pairs = [tuple(pair) for pair in self._model.pairs.numpy().tolist()]
        needed = list(zip(team.teachers, team.students, strict=True))
        if (shape, pairs) != (team.shape, needed):
            raise ConfigError(
                f"{self._path} advises pairs {pairs} in a team of (agents, observation, goal) "
                f"sizes {shape}; this run has pairs {needed} and {team.shape}."
            )
        needs = self._model.signatures["serving_default"].structured_input_signature[1]
        size = needs["global_state"].shape[1] if "global_state" in needs else 0
        if self._own_knowledge and size not in (0, team.environment.spec.state_size):
            raise ConfigError(f"{self._path} needs a global state of {size} numbers.")

    def advise(self, view: Consultation, uniform: tf.Tensor) -> Advice:
        signatures = self._model.signatures
        if not self._own_knowledge:
            return Advice(**signatures["decide"](**view.teacher_observation()._asdict()))
        told = {"observation": view.observation, "intent": view.intent}
        values = view.student_values_of(signatures["propose"](**told)["joint_goals"])
        advise = signatures["serving_default"]
        if "global_state" in advise.structured_input_signature[1]:
            told["global_state"] = view.time_step.global_state
        return Advice(**advise(**told, student_values=values, session=view.session))
