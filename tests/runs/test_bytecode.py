"""Each Python compiles code to other instructions, which must read alike."""

import pytest

from tf_teach.runs.dependencies import bytecode

pytestmark = pytest.mark.both_stacks


def summary(source):
    namespace = {}
    exec(source, namespace)
    return bytecode.summarize(namespace["step"].__code__)


@pytest.mark.parametrize(
    ("statement", "changes"),
    [
        ("self.count = x", {"self.count"}),
        ("self.count = 1", {"self.count"}),
        ("x.count = self", {".count"}),
        ("SEEN[x] = self", {"SEEN"}),
        ("SEEN[:x] = []", {"SEEN"}),
        ("return x, self.log.append(x)", {".log"}),
        ("x.append(LIMIT)", set()),
    ],
)
def test_it_finds_what_a_function_changes(statement, changes):
    assert summary(f"def step(self, x):\n    {statement}").changes - {""} == changes


def test_moving_code_changes_nothing_but_editing_a_number_does():
    source = "def step():\n    class Rule:\n        bonus = 1\n    return Rule"
    assert summary("\n\n" + source).instructions == summary(source).instructions
    assert summary(source.replace("1", "2")).instructions != summary(source).instructions
