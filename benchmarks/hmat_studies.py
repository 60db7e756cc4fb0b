"""The HMAT runs behind docs/results-hmat.md. Settings were tuned on seeds 0 to 3 alone."""

from __future__ import annotations

from pathlib import Path

from benchmarks.arms import Arm
from tf_teach.hmat.rules import EarlyAdvising, Rule

TEN, FIVE = range(100, 110), range(100, 105)
_ONE_SESSION = "Hmat.evaluation_sessions = 1"
_NO_ORACLE = "Hmat.oracle = None"
_ALONE = [_ONE_SESSION, _NO_ORACLE, "Hmat.controls = {}"]
_BESIDE_NO_ADVICE = [*_ALONE, "Hmat.controls = {'no_advice': @NoAdvice()}"]
_SMALL = "small_networks.gin"


_RULES = [*(rule.__name__ for rule in Rule.__subclasses__()), EarlyAdvising.__name__]


def _other_rules(task: str, best: str) -> Arm:
    """Every rule that the task's own controls leave out. The first stands as the advisor."""
    first, *rest = (rule for rule in _RULES if rule not in ("NoAdvice", best))
    controls = ", ".join(f"'{rule}': @{rule}()" for rule in rest)
    bindings = [*_ALONE, f"Hmat.advisor = @{first}()", f"Hmat.controls = {{{controls}}}"]
    return Arm(f"{task}-rules-{first}", [f"hmat_{task}.gin"], bindings, FIVE)


ONE_BOX = Arm("one_box", ["hmat_one_box.gin"], [_ONE_SESSION], TEN)
ONE_BOX_RULES = _other_rules("one_box", "AlwaysAdvise")
NO_IMITATION = Arm(
    "one_box-no_imitation",
    ["hmat_one_box.gin"],
    [*_ALONE, "student/Td3.imitation = 0.0", "Hmat.controls = {'fixed_rule': @AlwaysAdvise()}"],
    FIVE,
)
SPARSE_NO_IMITATION = Arm(
    "one_box-sparse_no_imitation",
    ["hmat_one_box.gin"],
    [
        *_ALONE,
        "Hmat.advisor = @RandomAdvising()",
        "RandomAdvising.probability = 0.33",
        "RandomAdvising.imitation = 0.0",
    ],
    FIVE,
)
PAPER = Arm(
    "one_box-paper",
    ["hmat_one_box_paper.gin", _SMALL],
    [*_BESIDE_NO_ADVICE, "Hmat.teaching_sessions = 6"],
    FIVE,
)
PAPER_FULL_SIZE = Arm(
    "one_box-paper_full_size",
    ["hmat_one_box_paper.gin"],
    [
        "Hmat.controls = {'no_advice': @NoAdvice()}",
        "Hmat.teaching_sessions = 3",
        "PaperTeacher.random_cycles = 200",
        "EXPERT_EPISODES = 12000",
    ],
    [100],
)
LECTR = Arm(
    "one_box-lectr", ["lectr_one_box.gin"], [_ONE_SESSION, "Hmat.teaching_sessions = 2"], FIVE
)

TWO_BOX = Arm("two_box", ["hmat_two_box.gin"], [_ONE_SESSION], TEN, exports=True)
TWO_BOX_NO_ADVICE = Arm(
    "two_box-no_advice_tuned",
    ["hierarchical_matd3_two_box.gin"],
    [
        *_ALONE,
        "student/Td3.actor_learning_rate = 3e-3",
        "student/Td3.critic_learning_rate = 3e-3",
        "student/Td3.tau = 0.03",
        "Session.exploring_episodes = 2",
    ],
    TEN,
)
TWO_BOX_RULES = _other_rules("two_box", "AdHocTd")
TWO_BOX_PAPER = Arm(
    "two_box-paper",
    ["hmat_two_box_paper.gin", _SMALL],
    [*_BESIDE_NO_ADVICE, "Hmat.teaching_sessions = 2", "PaperTeacher.random_cycles = 600"],
    FIVE,
)
TWO_BOX_LECTR = Arm(
    "two_box-lectr", ["lectr_two_box.gin"], [_ONE_SESSION, "Hmat.teaching_sessions = 1"], FIVE
)
TWO_BOX_PRIMITIVE = Arm(
    "two_box-primitive",
    ["lectr_two_box.gin"],
    [*_ALONE, "Hmat.teaching_sessions = 1", "Hmat.reward = @EpisodeReward()"],
    FIVE,
)

ROTATED = Arm("rotated", ["hmat_one_box_rotated.gin", "all_rules.gin"], [_ONE_SESSION], TEN)
ROTATED_RULE = Arm(
    "rotated-fixed_rule", ["hmat_one_box_rotated.gin"], [*_ALONE, "Hmat.advisor = %FIXED_RULE"], TEN
)
ROTATED_BLIND = Arm(
    "rotated-observation_only",
    ["hmat_one_box_rotated.gin"],
    [*_ALONE, "LearnedTeacher.what_from = 'observation'"],
    FIVE,
)
THREE_AGENTS = Arm("three_agents", ["hmat_three_agents.gin"], [_ONE_SESSION], FIVE)

BUDGETS = (30, 100, 300, 1000, 3000)
EARLY_BUDGETS = Arm(
    "one_box-budgets",
    ["hmat_one_box.gin"],
    [
        *_ALONE,
        "Hmat.advisor = @NoAdvice()",
        "Hmat.controls = {" + ", ".join(f"'b{n}': @b{n}/EarlyAdvising()" for n in BUDGETS) + "}",
        *(f"b{n}/EarlyAdvising.budget = {n}" for n in BUDGETS),
    ],
    FIVE,
)
COSTS = {
    cost: Arm(
        f"one_box-cost_{cost}",
        ["hmat_one_box.gin"],
        [*_ALONE, f"Session.advice_cost = {cost}", "Hmat.teaching_sessions = 2"],
        FIVE,
    )
    for cost in (0.1,)
}


def transfer(root: Path) -> list[Arm]:
    """Each of five two-box teachers, exported, with the experts and students of another seed."""
    TWO_BOX.results(root)
    return [
        Arm(
            "two_box-transfer",
            ["hmat_two_box.gin"],
            [
                *_ALONE,
                "Hmat.advisor = @ExportedAdvisor()",
                f"ExportedAdvisor.path = '{TWO_BOX.folder(root, seed + 5)}/export/advisor'",
                "Hmat.controls = {'new_knowledge': @new/ExportedAdvisor()}",
                "new/ExportedAdvisor.own_knowledge = False",
            ],
            [seed],
        )
        for seed in FIVE
    ]
