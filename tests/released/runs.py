"""The runs in the archive, and how to train each. Both versions of tf_teach import this."""

from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ARCHIVE = HERE / "runs.tar.xz"
MANUAL, OVERLAYS = HERE / "manual", HERE / "overlays"
EVALUATION = {"episodes": 8, "seed": 1}


class Released(NamedTuple):
    """`stops` maps a folder's name to the stage, and the steps of it, at which it was stopped."""

    gin_files: list
    stops: dict[str, tuple[str, int]]


_HALFWAY = {"stopped": ("training", 3)}
_TEACHING = {"stopped": ("teacher_training", 9)}
RUNS = {
    "hmat": Released(
        ["hmat_one_box.gin", OVERLAYS / "hmat.gin", "reproducible.gin"],
        _TEACHING
        | {
            "stopped_pretraining": ("worker", 18),
            "stopped_evaluating": ("taught after 2 teaching sessions", 3),
        },
    ),
    "hmat_paper": Released(
        ["hmat_one_box_paper.gin", OVERLAYS / "hmat_paper.gin", "reproducible.gin"], _TEACHING
    ),
    "rendezvous": Released([MANUAL / "rendezvous.gin", OVERLAYS / "rendezvous.gin"], _TEACHING),
    "matd3": Released(
        ["matd3_simple_spread.gin", OVERLAYS / "matd3.gin", "reproducible.gin"], _HALFWAY
    ),
    "matd3_reverb": Released(["matd3_simple_spread.gin", OVERLAYS / "matd3.gin"], _HALFWAY),
    "lala": Released(
        ["lala_navigation_7.gin", OVERLAYS / "lala.gin", "reproducible.gin"], _HALFWAY
    ),
    "bottleneck": Released(
        ["lala_navigation_7_paper.gin", "lala_no_advice.gin", OVERLAYS / "bottleneck.gin"], _HALFWAY
    ),
    "frozen": Released(
        ["lala_navigation_7_paper.gin", OVERLAYS / "frozen.gin", "reproducible.gin"], _HALFWAY
    ),
    "own_method": Released([MANUAL / "own_method.gin"], _HALFWAY),
}
SWEEP = [OVERLAYS / "hmat.gin"]
"""The overlays of the sweep in runs/s, which is that of manual/notebook.py for seed 0."""
