"""A user's binding that changes nothing is refused."""

import dataclasses

import gin
import pytest

from tf_teach.config import bindings
from tf_teach.errors import ConfigError
from tf_teach.runs import training
from tf_teach.runs.experiment import Experiment


@gin.configurable
@dataclasses.dataclass
class Pupil:
    gamma: float = 0.9
    size: int = 1


@gin.configurable
def lesson(hours=1):
    return hours


@gin.configurable
def holiday(days=1):
    return days


@gin.configurable
class Tutor:
    def __init__(self, patience=1):
        pass


@gin.configurable
class School(Experiment):
    def __init__(self, pupils=(), tutor=None, episodes=1, steps=None):
        if steps is not None:
            bindings.superseded(self, "episodes", by="steps")

    def tables(self):
        return {}

    def run(self, run):
        with gin.config_scope("evening"):
            return {"hours": lesson()}


BASE = """
train.experiment = @School()
School.pupils = [@young/Pupil(), @old/Pupil()]
young/Pupil.gamma = 0.5
old/Pupil.gamma = 0.6
old/Pupil.size = %OLD_SIZE
OLD_SIZE = 2
"""


@pytest.fixture
def build(tmp_path):
    def call(*params, base=""):
        (tmp_path / "base.gin").write_text(BASE + base)
        return training.build([tmp_path / "base.gin", "smoke.gin"], params, None).identity.settings

    return call


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (["yuong/Pupil.size = 3"], "yuong/Pupil.size has no effect.* mean 'young/Pupil.size'"),
        (["OLD_SIZ = 3"], "OLD_SIZ has no effect.* mean 'OLD_SIZE'"),
        (["Pupil.gamma = 0.1"], "scoped binding wins.* 'old/Pupil.gamma' or 'young/Pupil.gamma'"),
        (["Tutor.patience = 3"], "builds no Tutor"),
        (["holiday.days = 3"], "builds no holiday"),
        (["evenin/lesson.hours = 3"], "builds no evenin/lesson"),
        (["Td3.gamma = 0.1"], "builds no Td3.* mean 'old/Pupil.gamma'"),
        (["School.episodes = 3", "School.steps = 9"], "steps is set.* mean 'School.steps'"),
        (["School.steps = 9", "School.episodes = 3"], "steps is set.* mean 'School.steps'"),
    ],
)
def test_it_is_refused_on_the_command_line_and_in_a_file(build, params, message):
    with pytest.raises(ConfigError, match=f"^--gin_param: .*{message}"):
        build(*params)
    if "Td3" not in params[0]:  # In the file, it comes before the import of Td3.
        with pytest.raises(ConfigError, match=rf"base\.gin, line \d+: .*{message}"):
            build(base="\n".join(params))


def test_a_binding_that_comes_before_the_shipped_config_that_sets_it_is_refused(tmp_path):
    (tmp_path / "mine.gin").write_text("EXPERT_EPISODES = 64\ninclude 'oracle_one_box.gin'")
    with pytest.raises(ConfigError, match=r"line 1: EXPERT_EPISODES .*one_box\.gin comes after it"):
        training.build([tmp_path / "mine.gin"], [], None)


def test_bindings_with_an_effect_now_or_in_training_are_accepted_and_recorded(build):
    settings = build("Pupil.size = 7", "evening/lesson.hours = %HOURS", "HOURS = 3")
    assert (settings["young/Pupil.size"], settings["old/Pupil.size"]) == ("7", "%OLD_SIZE")
    assert (settings["evening/lesson.hours"], settings["HOURS"]) == ("%HOURS", "3")


@pytest.mark.parametrize(
    ("base", "param", "gone"),
    [
        ("School.tutor = @Tutor()\nTutor.patience = 2", "School.tutor = None", "Tutor.patience"),
        ("School.episodes = 2", "School.steps = 9", "School.episodes"),
        ("Pupil.size = 3", "young/Pupil.size = 4", "Pupil.size"),
        ("", "old/Pupil.size = 4", "OLD_SIZE"),
    ],
)
def test_a_later_binding_may_switch_off_what_a_file_set_up(build, base, param, gone):
    assert gone not in build(param, base=base)
