"""The `_paper` configs are baselines: no tuning of our recipes or defaults may change them."""

import json
import re
from pathlib import Path

import gin
import pytest

import gin_configs
from tests.released.runs import HERE
from tf_teach.runs import job  # noqa: F401  Registers `train` with gin.

SHIPPED = Path(gin_configs.__file__).parent
RELEASED = json.loads((HERE / "paper_settings.json").read_text())
LEFT_TO_DEFAULTS = re.compile(
    r".*(train\.seed|\.name|Teammate\..*|NoAdvice\..*) = .*|.* = (None|\(\))"
)

# A run of version 0.1.0 recorded no defaults for these two classes.
for agents in (7, 10):
    RELEASED[f"lala_navigation_{agents}_paper"] |= {
        "QTeam.tau": "0.01",
        "QTeam.reward_scale": "1.0",
        "Advising.causal": "False",
        "Advising.cost_tilt": "0.0",
        "Advising.cost_weight": "0.0",
    }


def without_includes(name):
    """A config's text, with that of the `_paper` files it includes. It may include no other."""

    def included(match):
        assert match[1].endswith("_paper.gin")
        return without_includes(match[1])

    return re.sub(r"(?m)^include\s+['\"](.*)['\"]", included, (SHIPPED / name).read_text())


def test_each_paper_config_is_pinned():
    assert {path.stem for path in SHIPPED.glob("*_paper.gin")} <= RELEASED.keys()


@pytest.mark.parametrize("name", RELEASED)
def test_a_paper_config_binds_each_released_setting_itself(name):
    gin.parse_config("\n".join(without_includes(f"{x}.gin") for x in name.split("+")))
    for key, text in RELEASED[name].items():
        owner, _, parameter = key.rpartition(".")
        selector, parameter = (owner, parameter) if owner else (f"{key}/gin.macro", "value")
        bound = gin.get_bindings(selector, resolve_references=False)
        if parameter in bound:
            assert bound[parameter] == gin.config.parse_value(text), key
        else:
            assert LEFT_TO_DEFAULTS.fullmatch(f"{key} = {text}")
