"""Recipes: named sets of settings, from the papers' tables or from a user's TOML file.

A built-in file describes a table. `[common]` holds what all its recipes share, `[columns.*]`
each benchmark's settings, and `[rows.*]` each method's, with `by_column` for the cells that
differ. A row's `columns` may narrow it to some of them. Any of these may `use` groups from
shared.toml. The recipe is named ROW-COLUMN, unless it gives a `name`.
"""

import difflib
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources
from itertools import product
from pathlib import Path
from typing import Any

from lnltk.errors import InputError
from lnltk.files import PathLike, require_file

_SHARED = "shared.toml"


@cache
def built_in_recipes() -> dict[str, dict[str, Any]]:
    tables = {
        file.name: tomllib.loads(file.read_text(encoding="utf-8"))
        for file in sorted(resources.files(__name__).iterdir(), key=lambda file: file.name)
        if file.name.endswith(".toml")
    }
    shared, recipes = tables.pop(_SHARED), {}
    for table in tables.values():
        for (row, own), (column, benchmark) in product(
            table["rows"].items(), table["columns"].items()
        ):
            recipe = {"method": row}
            for layer in (table["common"], benchmark, own):
                recipe |= _in_column(layer, column, shared)
            if fnmatchcase(column, recipe.pop("columns", "*")):
                recipes[recipe.pop("name", f"{row}-{column}")] = recipe
    return recipes


def _in_column(layer: dict[str, Any], column: str, shared: dict[str, Any]) -> dict[str, Any]:
    """The groups that the layer uses, then its own settings, then its changes for the column."""
    settings: dict[str, Any] = {}
    for group in layer.get("use", ()):
        settings |= _in_column(shared[group], column, shared)
    settings |= {key: value for key, value in layer.items() if key not in ("use", "by_column")}
    for pattern, changes in layer.get("by_column", {}).items():
        if fnmatchcase(column, pattern):
            settings |= changes
    return settings


def load_recipe(recipe: PathLike) -> dict[str, Any]:
    """A recipe's settings, and its `method` if it names one."""
    if Path(recipe).suffix.lower() != ".toml":
        return _built_in(str(recipe))
    settings = read_toml(recipe)
    return (_built_in(str(settings.pop("extends"))) if "extends" in settings else {}) | settings


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(require_file(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def _built_in(name: str) -> dict[str, Any]:
    recipes = built_in_recipes()
    if name.lower() not in recipes:
        near = difflib.get_close_matches(name.lower(), recipes, n=3, cutoff=0)
        raise InputError(
            f"Unknown recipe {name!r}. The nearest are {', '.join(near)}; `lnltk recipes` lists "
            "them all. A file's name must end in .toml."
        )
    return dict(recipes[name.lower()])
