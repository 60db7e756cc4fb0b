from pathlib import Path

import numpy as np

from benchmarks import soak

MIRROR = Path(__file__).parent.parent / "data/mirror.gin"


def test_a_run_killed_three_times_ends_with_the_same_bits(tmp_path):
    files, bindings = [MIRROR], ["expert/Pretraining.episodes = 640", "Hmat.teaching_sessions = 1"]
    broken_off, (killed, unbroken) = soak.killed_and_unbroken(tmp_path / "soak", files, bindings, 3)
    assert (broken_off[0], broken_off[-1]) == ("in start-up", "in export")
    assert unbroken["replay"]
    assert "export/team/1" in unbroken["exports"]
    np.testing.assert_equal(killed, unbroken)
