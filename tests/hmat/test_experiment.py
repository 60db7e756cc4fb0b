from pathlib import Path

import numpy as np
import pytest

import tf_teach
from tf_teach.agents import figures
from tf_teach.runs import checkpoints, training

MIRROR = Path(__file__).parent.parent / "data/mirror.gin"
OWN_LEARNER = Path(__file__).parents[2] / "examples/own_learner.gin"
CONTROLS = "Hmat.controls = {'rule': @AdHocTd(), 'no_advice': @NoAdvice()}"


@pytest.fixture(scope="module")
def hmat():
    return training.build([MIRROR], [CONTROLS], seed=None).experiment


def test_a_run_broken_off_in_each_stage_ends_with_the_same_bits(hmat, open_run, tmp_path):
    def attempt(name, breaks_at=None):
        with open_run(hmat.tables(), name, checkpoint_seconds=0 if breaks_at else 999) as run:
            log = run.log

            def logging(tag, step, *rest, **counts):
                if (tag, step) == breaks_at:
                    raise SystemExit
                log(tag, step, *rest, **counts)

            run.log = logging
            hmat.train(run)
            summary = hmat.summarize(run)
            run.checkpoint()
        return summary, checkpoints.load_latest(tmp_path / name / "checkpoints").variables

    for moment in [
        ("experts/critic_loss", 320),
        ("teacher_training/session_02/return", 0),
        ("teacher_training/session_02/return", 9),
        ("rule/session_01/return", 12),
        ("taught/session_01/advice_rate", 15),
    ]:
        with pytest.raises(SystemExit):
            attempt("broken", moment)
    summary, variables = attempt("broken")
    for path in (tmp_path / "cache").rglob("*.npz"):
        path.unlink()
    np.testing.assert_equal(attempt("unbroken"), (summary, variables))


def test_the_learned_teachers_advice_helps_on_every_seed_and_each_has_its_own_starts(
    hmat, open_run
):
    gains, starts = [], set()
    for seed in range(5):
        with open_run(hmat.tables(), str(seed), seed) as run:
            hmat.train(run)
            summary = hmat.summarize(run)
            starts.add(tuple(figures.starts_seed(run, None)))
        gains.append(summary["auc"] - summary["no_advice"]["auc"])
        assert summary["final_return"] > -0.5
    assert min(gains) > 0.1, gains
    assert len(starts) == 5


def test_a_learner_of_ones_own_is_taught_by_an_expert_of_another_kind(tmp_path):
    controls = "Hmat.controls = {'no_advice': @NoAdvice()}"
    root = tmp_path / "lr[0.1]"  # TensorFlow would read this name as a pattern.
    outcome = tf_teach.train(
        MIRROR, OWN_LEARNER, "reproducible.gin", gin_params=[controls], root_dir=root
    )
    summary = outcome.summary
    assert summary["final_return"] > -0.3
    assert summary["auc"] > summary["no_advice"]["auc"] + 0.3
    assert tf_teach.evaluate(root, episodes=100)["return"] == pytest.approx(
        summary["final_return"], abs=0.1
    )


@pytest.mark.parametrize(
    ("name", "decisions"), [("hmat_one_box_rotated.gin", 10), ("lectr_one_box.gin", 50)]
)
def test_other_methods_train_and_export_their_teacher(name, decisions, tmp_path):
    params = ["Hmat.controls = {}", "Hmat.oracle = None"]
    outcome = tf_teach.train(name, "smoke.gin", gin_params=params, root_dir=tmp_path)
    stored = checkpoints.load_latest(tmp_path / "checkpoints")
    assert stored.variables["teacher"]["updates"] == (2 * 6 - 1) * 20
    assert 0 < stored.history["teacher_training/session_02/advice_given"][1][-1] < 6 * 3 * decisions
    assert outcome.summary["auc"] == pytest.approx(-18, abs=2)  # A box that hardly moves.
    assert (outcome.export("advisor") / "saved_model.pb").exists()
