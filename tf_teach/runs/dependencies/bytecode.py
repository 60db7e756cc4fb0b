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
    for instruction in dis.get_instructions(code):
        operation, value, position = instruction.opname, instruction.argval, instruction.positions
        start = (position.lineno, position.col_offset) if position else (None, None)
        if isinstance(value, types.CodeType):
            summarize(value, summary)
            continue
        if isinstance(value, frozenset):
            value = tuple(sorted(value, key=repr))
        summary.instructions.append((operation, value))
        if operation == "LOAD_CONST":
            literals = value if isinstance(value, tuple) else (value,)
            summary.strings.update(x for x in literals if isinstance(x, str))
        elif operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            summary.global_names.add(value)
            loaded[start] = value
        elif operation in ("LOAD_DEREF", "LOAD_FAST"):
            loaded[start] = value if value in code.co_freevars or value == "self" else ""
        elif operation in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
            summary.attributes.add(value)
            if value in _MUTATING_METHODS:
                summary.changes.add(loaded.get(start, ""))
            loaded[start] = f".{value}"
        elif operation in ("STORE_SUBSCR", "DELETE_SUBSCR"):
            summary.changes.add(loaded.get(start, ""))
        elif operation == "STORE_ATTR":
            if loaded.get(start) != "self":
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
