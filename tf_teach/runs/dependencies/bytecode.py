"""What a function's compiled code does and names. Notebook code has no source file to read."""

from __future__ import annotations

import dataclasses
import dis
import types
from typing import Any

_MUTATING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "pop"),
    *("popitem", "popleft", "remove", "reverse", "setdefault", "sort", "update"),
    *("assign", "assign_add", "assign_sub"),
}


@dataclasses.dataclass
class Summary:
    """Covers the functions and comprehensions nested in the code too.

    Attributes:
        instructions: The same wherever the code lies, whatever its comments and docstrings.
        global_names: The globals that it reads.
        attributes: The attributes that it reads, of any object.
        imports: The modules that it imports.
        strings: Its string literals.
        changes: The variables, and as `.name` the attributes, that it assigns to or mutates.
            `self.name` is an assignment that can't change a class's attribute.
    """

    instructions: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    global_names: set[str] = dataclasses.field(default_factory=set)
    attributes: set[str] = dataclasses.field(default_factory=set)
    imports: set[str] = dataclasses.field(default_factory=set)
    strings: set[str] = dataclasses.field(default_factory=set)
    changes: set[str] = dataclasses.field(default_factory=set)


def summarize(code: types.CodeType, summary: Summary | None = None) -> Summary:
    summary = summary or Summary()
    summary.instructions.append(("arguments", code.co_varnames))
    # The last name loaded in each expression, by where that starts: `.b` for `a.b[i] = x`.
    loaded: dict[tuple[Any, Any], str] = {}
    instructions = list(dis.get_instructions(code))
    for before, instruction in zip([None, *instructions], instructions, strict=False):
        operation, value, position = instruction.opname, instruction.argval, instruction.positions
        start = (position.lineno, position.col_offset) if position else (None, None)
        if isinstance(value, types.CodeType):
            summarize(value, summary)
            continue
        if isinstance(value, frozenset):
            value = tuple(sorted(value, key=repr))
        if value == "__firstlineno__":  # A class's body stores its line number.
            summary.instructions.pop()
        summary.instructions.append((operation, value))
        if operation == "LOAD_CONST":
            literals = value if isinstance(value, tuple) else (value,)
            summary.strings.update(x for x in literals if isinstance(x, str))
        elif operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            summary.global_names.add(value)
            loaded[start] = value
        elif operation == "LOAD_DEREF" and value in code.co_freevars:
            loaded[start] = value
        elif operation in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"):
            summary.attributes.add(value)
            if value in _MUTATING_METHODS:
                summary.changes.add(loaded.get(start, ""))
            loaded[start] = f".{value}"
        elif operation in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"):
            summary.changes.add(loaded.get(start, ""))
        elif operation == "STORE_ATTR":
            if not (before and _loads_self(before)):
                summary.changes.add(f".{value}")
            elif code.co_name not in ("__init__", "__post_init__"):
                summary.changes.add(f"self.{value}")
        elif operation == "STORE_GLOBAL" or (
            operation == "STORE_DEREF" and value in code.co_freevars
        ):
            summary.changes.add(value)
        elif operation == "IMPORT_NAME":
            summary.imports.add(value)
    return summary


def _loads_self(instruction: dis.Instruction) -> bool:
    """From Python 3.13 on, one instruction may load two variables."""
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    is_variable = "LOAD_FAST" in instruction.opname or instruction.opname == "LOAD_DEREF"
    return is_variable and names[-1] == "self"
