"""One Python file that holds some of lnltk's definitions, and all of lnltk that they use.

An export then reads raw inputs with the very code that read the training rows.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]


class Bundle:
    def __init__(self, wanted: Sequence[type]) -> None:
        self._imports: set[str] = set()
        self._definitions: list[str] = []  # each after those that it uses
        self._homes: dict[str, str] = {}
        for each in wanted:
            self._add(each.__module__, each.__name__)

    @property
    def source(self) -> str:
        imports = "\n".join(sorted(self._imports, key=lambda line: (line[0] == "f", line)))
        return "\n\n\n".join([imports, *self._definitions])

    @property
    def libraries(self) -> set[str]:
        """The top-level modules that it imports, also inside functions."""
        return set(
            re.findall(
                r"^ *(?:import|from) (\w+)(?:[\w.]*$|[\w.]* (?:import|as) )", self.source, re.M
            )
        )

    def _add(self, module: str, name: str) -> None:
        text, statements = _module(module)
        if (statement := statements.get(name)) is None:
            return  # a local variable, or a built-in
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._add_import(statement, name)
            return
        if name in self._homes:
            assert self._homes[name] == module, f"{name} is in {module} and {self._homes[name]}"
            return
        self._homes |= dict.fromkeys(_bound(statement), module)
        first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])])
        source = "\n".join(text.splitlines()[first - 1 : statement.end_lineno])
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                self._add(module, node.id)
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                # `limits.PIXELS` becomes `PIXELS`.
                origin = statements.get(alias := node.value.id)
                if isinstance(origin, ast.ImportFrom) and _path(home := f"{origin.module}.{alias}"):
                    self._add(home, node.attr)
                    source = source.replace(f"{alias}.{node.attr}", node.attr)
        self._definitions.append(source)

    def _add_import(self, statement: ast.Import | ast.ImportFrom, name: str) -> None:
        (alias,) = (each for each in statement.names if _alias(each) == name)
        if isinstance(statement, ast.Import):
            self._imports.add(ast.unparse(ast.Import([alias])))
        elif _path(str(statement.module)):
            self._add(str(statement.module), alias.name)
        else:
            self._imports.add(ast.unparse(ast.ImportFrom(statement.module, [alias], 0)))


def _path(module: str) -> Path | None:
    """The file of one of lnltk's modules."""
    stem = _ROOT.joinpath(*module.split("."))
    files = (stem.with_suffix(".py"), stem / "__init__.py") if module.startswith("lnltk") else ()
    return next((each for each in files if each.is_file()), None)


@cache
def _module(module: str) -> tuple[str, dict[str, ast.stmt]]:
    """Its text, and the statement that binds each of its global names."""
    path = _path(module)
    assert path is not None
    text = path.read_text(encoding="utf-8")
    return text, {name: each for each in ast.parse(text).body for name in _bound(each)}


def _bound(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield statement.name
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from map(_alias, statement.names)
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        yield from (node.id for node in ast.walk(target) if isinstance(node, ast.Name))


def _alias(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
