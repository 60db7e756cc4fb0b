import functools
from pathlib import Path

import gin
import numpy as np
import pytest
from mpe2 import simple_spread_v4

import tf_teach
from environments.box_push import BoxPush
from tf_teach.config import import_names, loading
from tf_teach.config.python_values import Params


@gin.configurable
def echo(value=None):
    return value


def through_gin(value):
    params = Params.of({"echo.value": value})
    with loading.set_aside(params.objects):
        loading.load([], ["SIZE = 3", *params.lines])
        return echo(), params.objects


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("it's", "it's"),
        ({"a": [(1,), (), None, True, -1e-8, "@b"]}, {"a": [(1,), (), None, True, -1e-8, "@b"]}),
        ([Path("a/b"), np.float32(0.5), np.True_], ["a/b", 0.5, True]),
        ("%SIZE", 3),
    ],
)
def test_plain_values_are_written_out(value, expected):
    assert through_gin(value) == (expected, {})


def test_other_objects_arrive_uncopied_and_are_forgotten_afterwards():
    given = [np.zeros(2), np.ones(2), lambda: 1, float("inf")]
    arrived, objects = through_gin({"all": given})
    assert list(map(id, arrived["all"])) == list(map(id, given))
    assert not any(name in gin.config._CONSTANTS for name in objects)


def test_one_binding_need_not_be_in_a_list():
    assert Params.of("a.b = 1").lines == Params.of({"a.b": 1}).lines == ["a.b = 1"]


def test_a_sweep_refuses_an_object(tmp_path):
    with pytest.raises(tf_teach.UserError, match="can't hold a Python object"):
        tf_teach.sweep("teach.gin", root_dir=tmp_path, gin_params={"Teach.environment": len})


def test_code_is_named_only_if_another_process_can_import_it():
    assert import_names.name_of(BoxPush) == "environments.box_push:BoxPush"
    name = import_names.name_of(simple_spread_v4.parallel_env)
    assert name == "mpe2.simple_spread_v4:parallel_env"
    script = {"__name__": "__main__"}
    exec("def make(): pass", script)
    for nameless in (script["make"], lambda: 1, functools.partial(BoxPush), BoxPush(), "a:b"):
        assert import_names.name_of(nameless) is None
