"""The HMAT advisor as a SavedModel, out and back in."""

from __future__ import annotations

from pathlib import Path

import gin
import tensorflow as tf

from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.classroom import Classroom
from tf_teach.hmat.consultation import Consultation, TeacherObservation
from tf_teach.hmat.teacher import Teacher
from tf_teach.policies.saved_model import export, load, signature


def export_advisor(classroom: Classroom, teacher: Teacher, directory: Path) -> Path:
    """Writes the frozen teacher with the actors and critics that it advises from."""
    environment = classroom.environment
    agents, observation_size, goal_size = environment.shape
    pairs = len(classroom.students)
    goals, values = [pairs, goal_size], [pairs, 2]
    seen = {"observation": [agents, observation_size]}
    told = {**seen, "intent": [agents, goal_size]}

    def consult(observation: tf.Tensor, intent: tf.Tensor, session: tf.Tensor) -> Consultation:
        view = Consultation(classroom, observation, session)
        view.intent = intent
        return view

    @signature(**told)
    def propose(observation: tf.Tensor, intent: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"joint_goals": consult(observation, intent, tf.zeros(3)).joint_goals}

    @signature(**told, student_values=values, session=[3])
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
    module.parameters = [*classroom.taught.variables, *teacher.agent.actors.variables]
    module.pairs = tf.Variable(list(zip(classroom.teachers, classroom.students, strict=True)))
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

    def build(self, classroom: Classroom) -> None:
        inputs = self._model.signatures["propose"].structured_input_signature[1]
        shape = (*inputs["observation"].shape[1:], inputs["intent"].shape[-1])
        pairs = [tuple(pair) for pair in self._model.pairs.numpy().tolist()]
        needed = list(zip(classroom.teachers, classroom.students, strict=True))
        if (shape, pairs) != (classroom.environment.shape, needed):
            raise ConfigError(
                f"{self._path} advises pairs {pairs} in a team of (agents, observation, goal) "
                f"sizes {shape}; this run has pairs {needed} and {classroom.environment.shape}."
            )

    def advise(self, view: Consultation, chance: tf.Tensor) -> Advice:
        signatures = self._model.signatures
        if not self._own_knowledge:
            return Advice(**signatures["decide"](**view.teacher_observation()._asdict()))
        told = {"observation": view.observation, "intent": view.intent}
        values = view.value_to_students(signatures["propose"](**told)["joint_goals"])
        advise = signatures["serving_default"]
        return Advice(**advise(**told, student_values=values, session=view.session))
