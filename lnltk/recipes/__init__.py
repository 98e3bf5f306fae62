"""Recipes: named sets of settings, from the papers' tables or from a user's TOML file.

A built-in file describes a table. `[common]` holds what all its recipes share, `[columns.*]`
each benchmark's settings, and `[rows.*]` each method's, with `by_column` for the cells that
differ. A row's `columns` may narrow it to some of them. The recipe is named ROW-COLUMN.
"""

import difflib
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from lnltk.errors import InputError
from lnltk.files import PathLike, require_file


@cache
def built_in_recipes() -> dict[str, dict[str, Any]]:
    recipes = {}
    files = (file for file in resources.files(__name__).iterdir() if file.name.endswith(".toml"))
    for file in sorted(files, key=lambda file: file.name):
        table = tomllib.loads(file.read_text(encoding="utf-8"))
        for row, own in table["rows"].items():
            by_column, wanted = own.pop("by_column", {}), own.pop("columns", "*")
            for column, benchmark in table["columns"].items():
                if fnmatchcase(column, wanted):
                    recipe = {"method": row} | table["common"] | benchmark | own
                    for pattern, changes in by_column.items():
                        recipe |= changes if fnmatchcase(column, pattern) else {}
                    recipes[recipe.pop("name", f"{row}-{column}")] = recipe
    return recipes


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
