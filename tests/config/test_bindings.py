import dataclasses

import gin

from tf_teach.config import bindings


@gin.configurable
@dataclasses.dataclass
class Length:
    episodes: int = 10
    steps: int | None = None

    def __post_init__(self):
        if self.steps is not None:
            bindings.superseded(self, "episodes", by="steps")


def test_a_superseded_parameter_leaves_the_operative_config_in_its_scope_alone():
    gin.parse_config("long/Length.steps = 5")
    with gin.config_scope("long"):
        Length()
    dataclasses.replace(Length(), steps=3)
    lines = gin.operative_config_str().splitlines()
    assert "long/Length.steps = 5" in lines
    assert "long/Length.episodes = 10" not in lines
    assert "Length.episodes = 10" in lines
