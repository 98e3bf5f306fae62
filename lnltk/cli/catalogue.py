"""The commands that list what there is to choose from."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lnltk.cli.show import show, show_rows
from lnltk.errors import InputError
from lnltk.methods import find_method, import_method, known_methods
from lnltk.progress import log
from lnltk.recipes import built_in_recipes, load_recipe

if TYPE_CHECKING:
    from lnltk.methods.base import Method

commands = typer.Typer()
_EXAMPLE_ROWS, _EXAMPLE_CLASSES, _EXAMPLE_COLUMNS = 50_000, 10, 384
_LISTED_SETTINGS = ("method", "arch", "epochs")


@commands.command(rich_help_panel="Catalogue")
def methods(
    name: Annotated[str | None, typer.Argument(help="A method, to see its settings.")] = None,
) -> None:
    """List the methods, or show one's settings and their defaults."""
    if name is not None:
        method = find_method(import_method(name))
        show(_summary(method))
        print(
            f"\nDefaults follow the data. These are for {_EXAMPLE_ROWS:,} rows of "
            f"{_EXAMPLE_COLUMNS} features, or as many images."
        )
        show_rows(_defaults(method))
        return
    rows = []
    for each in known_methods():
        try:
            rows.append(_summary(find_method(each)))
        except InputError as error:
            log.warning(f"Left out {each}: {error}")
    show_rows(rows)


@commands.command(rich_help_panel="Catalogue")
def recipes(
    name: Annotated[
        str | None,
        typer.Argument(help="A recipe or TOML file, to see its values; or a pattern like 'elr-*'."),
    ] = None,
) -> None:
    """List the recipes, or show one's values."""
    if name is not None and "*" not in name:
        show(load_recipe(name))
        return
    rows = [
        {"recipe": each} | {key: recipe.get(key) for key in _LISTED_SETTINGS}
        for each, recipe in built_in_recipes().items()
        if fnmatchcase(each, (name or "*").lower())
    ]
    if not rows:
        raise InputError(f"No recipe matches {name!r}. `lnltk recipes` lists them all.")
    show_rows(rows)


def _summary(method: type["Method"]) -> dict[str, Any]:
    return {
        "method": method.name,
        "takes": [kind.name.lower() for kind in sorted(method.kinds)],
        "idea": (method.__doc__ or "").strip().partition("\n")[0],
    }


def _defaults(method: type["Method"]) -> list[dict[str, Any]]:
    """The method's own settings first, then those that all methods share."""
    from lnltk.settings import DataProfile, Settings

    features, images = (
        method.settings_type.resolve(
            DataProfile(_EXAMPLE_ROWS, _EXAMPLE_CLASSES, columns, has_candidates=False), {}
        ).model_dump()
        for columns in (_EXAMPLE_COLUMNS, 0)
    )
    keys = sorted(features, key=lambda key: key in Settings.model_fields)
    return [{"setting": key, "features": features[key], "images": images[key]} for key in keys]
