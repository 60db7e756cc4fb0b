"""Loads gin configs, and remembers who bound what."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gin
from gin import config_parser, utils

from tf_teach.config import bindings, import_names, migration, origins, search_path
from tf_teach.config import files as config_files
from tf_teach.config.bindings import MACRO, TRAIN, Binding
from tf_teach.config.messages import one_line_errors
from tf_teach.config.origins import Origin

_HEADING = re.compile(r"^# Parameters for (\S+):\n# ={20}", re.MULTILINE)


@dataclasses.dataclass
class Config:
    """What `load` read.

    Attributes:
        bindings: All of them, in order, including those that later ones replaced.
        shipped: The shipped files that it read, and the defaults that it applied.
        users_files: The user's gin files, and others beside which their modules may lie.
    """

    bindings: list[Binding]
    shipped: migration.Shipped
    users_files: list[Path]


def load(
    files: Iterable[str | Path],
    params: Iterable[str] = (),
    shipped: migration.Shipped | None = None,
    inherited: Sequence[Binding] = (),
) -> Config:
    """Replaces gin's configuration with the files', then the params'.

    Args:
        files: Paths, or names of shipped files.
        params: Bindings, as text.
        shipped: What a stored run began with, to use in place of today's files and defaults.
        inherited: Bindings that come before all others.
    """
    stored = (
        {config_files.SHIPPED / x: text for x, text in shipped.files.items()} if shipped else {}
    )
    pieces = [x for name in files for x in config_files.read(config_files.find(name), stored)]
    texts, users_files = {}, []
    for path, text, _ in pieces:
        if path.is_relative_to(config_files.SHIPPED):
            name = str(path.relative_to(config_files.SHIPPED))
            texts[name] = stored[path] if path in stored else config_files.text_of(path)
        else:
            users_files += [path, *search_path.noted(path, text)]
    search_path.extend([path.parent for path in users_files])
    gin.clear_config()
    bindings.forget_superseded()
    found = [_bind(binding) for binding in inherited]
    contexts = {}
    for path, text, is_first in pieces:
        if is_first:
            contexts[path] = gin.config.ParseContext()
        found += _parse(text, path, contexts[path])
    for param in params:
        found += _parse(param, None, gin.config.ParseContext())
    if shipped:
        _restore_defaults(shipped)
    used = dataclasses.replace(shipped or migration.Shipped(), files=texts)
    return Config(found, used, users_files)


@contextlib.contextmanager
def set_aside(constants: Mapping[str, Any] | None = None) -> Iterator[list[Binding]]:
    """Puts the caller's gin state back afterwards. Yields their bindings of their own code.

    `constants` are gin constants until then.
    """
    state = gin.config
    stores = [state._CONFIG, state._OPERATIVE_CONFIG, state._IMPORTS, state._SINGLETONS]
    saved = [store.copy() for store in stores]
    locked, interactive = gin.config_is_locked(), state._INTERACTIVE_MODE
    own = [
        Binding(scope, selector, parameter, value)
        for (scope, selector), values in state._CONFIG.items()
        for parameter, value in values.items()
        if origins.of(state._REGISTRY[selector].wrapped) is Origin.USER
    ]
    for binding in own:  # It grows, since macros may use macros.
        for key in {x.config_key for x in bindings.references(binding.value)}:
            if key[1] == MACRO and key in state._CONFIG and key not in [x[:2] for x in own]:
                own.append(Binding(key[0], MACRO, "value", state._CONFIG[key]["value"]))
    gin.enter_interactive_mode()  # A module that is imported again registers its names again.
    try:
        for name, value in (constants or {}).items():
            state._CONSTANTS[name] = value
        with gin.config_scope(None):
            yield own
    finally:
        for name in constants or ():
            state._CONSTANTS.pop(name)
        for store, content in zip(stores, saved, strict=True):
            store.clear()
            store.update(content)
        state._set_config_is_locked(locked)
        state._INTERACTIVE_MODE = interactive


def is_constant(value: object) -> bool:
    return any(value is x for _, x in gin.config._CONSTANTS.items())


def record_imports() -> None:
    """Makes `config.gin` import the user's configurables that were called, if no gin file did."""
    imported = {statement.module for statement in gin.config._IMPORTS}
    for _, selector in list(gin.config._OPERATIVE_CONFIG):
        code = gin.config._REGISTRY[selector].wrapped
        ours = origins.of(code) is Origin.OURS or selector.startswith(("gin.", "tf_agents."))
        if not (ours or code.__module__ in imported) and import_names.can_import(code.__module__):
            _parse(f"import {code.__module__}", None, gin.config.ParseContext())
            imported.add(code.__module__)


def _parse(text: str, path: Path | None, context: Any) -> list[Binding]:
    """Does what `gin.parse_config` does, for a piece of a file or for a param."""
    source = str(path or "--gin_param")
    is_shipped = path is not None and path.is_relative_to(config_files.SHIPPED)
    headings = set(_HEADING.findall(text))  # Only a config.gin has them.
    found = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(one_line_errors(str(path or f"--gin_param={text!r}")))
        gin.config._PARSE_CONTEXTS.append(context)
        stack.callback(gin.config._PARSE_CONTEXTS.pop)
        for statement in config_parser.ConfigParser(text, _Delegate(is_shipped or bool(headings))):
            with utils.try_with_location(statement.location):
                if isinstance(statement, config_parser.ImportStatement):
                    context.process_import(statement)
                    gin.config._IMPORTS.add(statement)
                    if TRAIN in gin.config._REGISTRY:  # Dynamic registration needs no import of it.
                        context._symbol_table.setdefault("train", gin.get_configurable(TRAIN))
                elif isinstance(statement, config_parser.IncludeStatement):
                    raise ValueError("An include must start a line of a gin file.")
                elif isinstance(statement, config_parser.BindingStatement):
                    scope, selector, parameter, value, location = statement
                    owner = f"{scope}/{selector}".lstrip("/")
                    written_by_us = is_shipped or owner in headings
                    if parameter:
                        selector = _disambiguated(selector, written_by_us, parameter)
                    else:
                        written_by_us |= bool(headings) and f"%{owner}" in text
                        scope, selector, parameter = owner, MACRO, "value"
                    key = gin.config.ParsedBindingKey.parse((scope, selector, parameter))
                    where = f"{path}, line {location.line_num}" if path else source
                    binding = Binding(
                        scope,
                        key.complete_selector,
                        parameter,
                        value,
                        source,
                        "" if written_by_us else where,
                    )
                    found.append(_bind(binding))
    return found + (_bind_added(found) if headings else [])


def _bind(binding: Binding) -> Binding:
    gin.config._CONFIG.setdefault(binding[:2], {})[binding.parameter] = binding.value
    return binding


def _bind_added(stored: Sequence[Binding]) -> list[Binding]:
    """Gives what a stored `config.gin` describes the parameters that it has gained since."""
    bound = {binding[:3] for binding in stored}
    return [
        _bind(Binding(scope, selector, parameter, value, source))
        for scope, selector, source in sorted({(*x[:2], x.source) for x in stored if not x.where})
        for parameter, value in migration.ADDED.get(selector.rpartition(".")[2], {}).items()
        if (scope, selector, parameter) not in bound and parameter in bindings.defaults(selector)
    ]


def _restore_defaults(shipped: migration.Shipped) -> None:
    for selector, entry in gin.config._REGISTRY.items():
        if (then := shipped.defaults_of(entry.name)) and (now := bindings.defaults(selector)):
            for parameter in now.keys() & then.keys():
                if now[parameter] != then[parameter]:
                    values = gin.config._CONFIG.setdefault(("", selector), {})
                    values.setdefault(parameter, ast.literal_eval(then[parameter]))


def _disambiguated(selector: str, written_by_us: bool, parameter: str | None = None) -> str:
    """Settles a name, such as `train`, that both tf_teach and the user have registered."""
    matches = gin.config._REGISTRY.get_all_matches(selector)
    if len(matches) < 2 or gin.config._parse_context()._dynamic_registration:
        return selector
    if parameter:
        having = [x for x in matches if gin.config._might_have_parameter(x.wrapper, parameter)]
        matches = having or matches
    if written_by_us or (parameter and selector == "train"):
        matches = [x for x in matches if origins.of(x.wrapped) is Origin.OURS] or matches
    if len(matches) > 1:
        names = " or ".join(sorted(f"'{x.selector}'" for x in matches))
        raise ValueError(f"'{selector}' is ambiguous. Write {names}.")
    return gin.config._REGISTRY.minimal_selector(matches[0].selector)


class _Delegate(gin.config.ParserDelegate):
    def __init__(self, written_by_us: bool) -> None:
        super().__init__()
        self._written_by_us = written_by_us

    def configurable_reference(self, scoped_selector: str, evaluate: bool) -> Any:
        scope, slash, selector = scoped_selector.rpartition("/")
        selector = _disambiguated(selector, self._written_by_us)
        return super().configurable_reference(scope + slash + selector, evaluate)
