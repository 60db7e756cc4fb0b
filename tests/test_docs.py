"""The manual's Python samples are those that tests/released/ runs."""

import ast
import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


@pytest.mark.parametrize(
    ("page", "number", "program"),
    [("own-environment.md", 0, "drift.py"), ("python-api.md", 1, "notebook.py")],
)
def test_each_statement_of_a_sample_is_in_a_program_that_is_run(page, number, program):
    text = (TESTS.parent / "docs" / page).read_text()
    sample = re.findall(r"```python\n(.*?)```", text, re.DOTALL)[number]
    shown, run = (
        {ast.dump(statement) for statement in ast.parse(code).body}
        for code in (sample, (TESTS / "released/manual" / program).read_text())
    )
    assert shown and shown <= run
