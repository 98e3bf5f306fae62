"""From a grid file to its steps, with everything checked that can be without reading the data."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lnltk import __version__, plugins
from lnltk.artifacts import Kind
from lnltk.errors import InputError
from lnltk.experiments import pipelines
from lnltk.experiments.cells import (
    Choice,
    cells_of,
    check_distinct,
    choice_for,
    narrowed,
    settings_of,
)
from lnltk.experiments.plan import Cell, Plan, Request, Step, relative, slug
from lnltk.experiments.schema import Grid, Source, Split, explain, read_grid, unknown
from lnltk.files import file_hash, require_file
from lnltk.methods import BUILT_IN, find_method, import_method, is_built_in, known_methods
from lnltk.models import check_architecture, factory_path
from lnltk.models.own import permit
from lnltk.recipes import load_recipe
from lnltk.sources.keywords import OPTIONS
from lnltk.sources.kinds import is_table
from lnltk.sources.options import SourceOptions, names_class_file
from lnltk.sources.registry import is_named
from lnltk.stages.corrupt_options import check_corruption
from lnltk.wording import flag

_INGEST_FLAGS = [*Split.model_fields, *OPTIONS]


class Planner:
    """Plans into `folder`. A smoke plan has the first seed only, and stops after one epoch."""

    def __init__(self, request: Request, folder: Path, smoke: bool = False) -> None:
        self.request, self.folder, self.smoke = request, folder.resolve(), smoke
        self.file = self._located(request.grid)
        self.grid = read_grid(self.file)
        for each in (self._located(request.work), self.file.parent):
            plugins.search_in(each)
        self.steps: dict[str, Step] = {}
        self.params: dict[str, dict[str, Any]] = {}
        self.links = {"inputs/grid.toml": request.grid}
        self.notes: dict[str, None] = {}

    def write(self) -> tuple[Plan, int]:
        """The plan, and how many files had to be written."""
        with _at(str(self.file), ", "):
            plan, sbatch = self.plan(), pipelines.sbatch_flags(self.grid.slurm)
        return plan, pipelines.write_folder(self.folder, plan, self.params, sbatch)

    def plan(self) -> Plan:
        grid, request = self.grid, self.request
        for name in request.sources.keys() - grid.sources.keys():
            raise InputError(f"{flag('sources', name)}: {unknown('source', name, grid.sources)}")
        if (reference := grid.table.reference) and reference not in grid.methods:
            raise InputError(f"table.reference: {unknown('method', reference, grid.methods)}")
        if grid.tensorboard and not find_spec("tensorboard"):
            raise InputError("tensorboard: this needs the extra. Install 'lnltk[tensorboard]'.")
        every = list(cells_of(grid))
        check_distinct(every)
        choices = {cell.folder: choice_for(grid, cell, request.settings) for cell in every}
        _check_namesakes({choice.method for choice in choices.values()})
        self._check_setting_names(every, choices)
        if not (cells := narrowed(grid, every, request.only)):
            raise InputError("no cell is left to run. Name more sources, noise or methods.")
        if self.smoke:
            cells = [cell for cell in cells if cell.seed == cells[0].seed and (cell.trial or 0) < 2]
        for cell in cells:
            data = self._noise(cell, self._split(cell))
            with _at(f"method {cell.method} on {cell.column}"):
                self._train(cell, choices[cell.folder], data)
        table, notes = grid.table.model_dump(), list(self.notes)
        about = file_hash(self.file), grid.title, table, notes
        select = grid.search.select if grid.search else None
        return Plan(request, *about, self.steps, cells, self.links, select, grid.tensorboard)

    def _split(self, cell: Cell) -> str:
        source, folder = self.grid.sources[cell.source], f"data/{slug(cell.source)}"
        with _at(f"sources.{cell.source}"):
            split, options = _ingest_flags(_stated_flags(self.grid) | _stated_flags(source))
            path, inputs = self._source(cell.source, options)
        label = source.label or cell.source
        if "split_seed" in split:
            self.notes[f"{label}: every seed has the split of seed {split['split_seed']}."] = None
        if rows := split.get("train_rows"):
            self.notes[f"{label}: each seed trains on {rows:,} of its training rows."] = None
        seeded = split | {"seed": cell.seed}
        if split and is_table(path):
            # A table's encoding is fitted on its training rows, so each split reads it afresh.
            step = Step("ingest", None, inputs)
            return self._add(f"{folder}/seed{cell.seed}", step, source=path, **options, **seeded)
        whole = self._add(f"{folder}/source", Step("ingest", None, inputs), source=path, **options)
        if not split:
            return whole
        return self._add(f"{folder}/seed{cell.seed}", Step("ingest", whole), **seeded)

    def _source(self, name: str, options: dict[str, Any]) -> tuple[str, list[str]]:
        """The source as `ingest` will get it, and its files. Paths in `options` are rebased."""
        request = self.request
        start, inputs = request.root or Path(request.grid).parent, []
        if "root" in options:
            options["root"] = _joined(start, options["root"])
        if "votes" in options:
            options["votes"] = _joined(start, options["votes"])
            inputs.append(self._input(f"votes-{name}", options["votes"]))
        if names_class_file(options.get("classes")):
            options["classes"] = _joined(start, options["classes"])
            inputs.append(self._input(f"classes-{name}", options["classes"]))
        if (path := request.sources.get(name)) is None:
            path = self.grid.sources[name].path or name
            path = path if is_named(path) else _joined(start, path)
        if is_named(path):
            if request.root:
                options.setdefault("root", request.root)
            return path, inputs
        if not self._located(path).exists():
            raise InputError(
                f"{self._located(path)} is neither a file nor a named set. Give its path as "
                f"{flag('sources', {name: 'PATH'})} or its folder as {flag('root')}, or leave it "
                f"out with {flag('only')}."
            )
        if self.folder.is_relative_to(self._located(path).resolve()):
            raise InputError(
                f"the grid's folder would lie inside this source. Give {flag('out')} another."
            )
        self.links[link := f"inputs/source-{slug(name)}"] = path
        return path, [*inputs, link]

    def _noise(self, cell: Cell, data: str) -> str:
        if not (asked := self.grid.noise[cell.noise].corruption()):
            return data
        inputs = []
        with _at(f"noise.{cell.noise}"):
            check_corruption(**asked)
            if "oracle" in asked:
                asked["oracle"] = self._beside_grid(asked["oracle"])
                inputs.append(self._input(f"oracle-{cell.noise}", asked["oracle"]))
            if is_named(asked.get("open_set")):
                asked |= {"root": self.request.root} if self.request.root else {}
            elif "open_set" in asked:
                start = self.request.root or Path(self.request.grid).parent
                asked["open_set"] = path = _joined(start, asked["open_set"])
                inputs.append(self._input(f"open-set-{cell.noise}", path))
        folder = f"data/{slug(cell.source)}/{slug(cell.noise)}/seed{cell.seed}"
        return self._add(folder, Step("corrupt", data, inputs), **asked, seed=cell.seed)

    def _train(self, cell: Cell, choice: Choice, data: str) -> None:
        method = find_method(import_method(choice.method))
        if self.grid.noise[cell.noise].partial and Kind.CANDIDATES not in method.kinds:
            raise InputError("it takes no candidate sets. Give the method a `noise` list.")
        known = method.settings_type.model_fields
        settings = {key: value for level in choice.levels.values() for key, value in level.items()}
        settings = {key: value for key, value in settings.items() if key in known}
        params: dict[str, Any] = {"method": choice.method, "seed": cell.seed}
        inputs, values = [], {}
        if (recipe := choice.recipe) and recipe.lower().endswith(".toml"):
            params["recipe"] = path = self._beside_grid(recipe)
            inputs.append(self._input(f"recipe-{recipe[:-5]}", path))
            values = load_recipe(self._located(path))
        elif recipe:
            # Recorded so that a release that changes the recipe reruns the cell.
            values = load_recipe(recipe)
            params |= {"recipe": recipe, "recipe_holds": dict(values)}
        lender = find_method(str(values.pop("method", method.name))).settings_type.model_fields
        values = {key: value for key, value in values.items() if key in known or key not in lender}
        permit(settings.get("arch"))
        check_architecture(checked := method.settings_type.checked(values | settings), True)
        arch = checked.arch
        own = [
            None if is_built_in(method) else known_methods()[method.name],
            factory_path(arch),
        ]
        params |= {} if cell.trial is None else {"is_trial": True}
        params |= {"settings": dict(sorted(settings.items()))} | (
            {"until": 1} if self.smoke else {}
        )
        self._add(cell.folder, Step("train", data, inputs, *self._code(own)), **params)

    def _code(self, paths: list[str | None]) -> tuple[dict[str, str], list[str]]:
        """Each plug-in module's file, and links to all the code that those use."""
        code, watched = {}, set[str]()
        for path in filter(None, paths):
            defined = getattr(plugins.load(path), "__module__", "")
            for module in {path.partition(":")[0], defined}:
                if not module.startswith("lnltk.") and (file := plugins.file_of(module)):
                    code[module] = relative(file.resolve(), self.folder)
                    for name, each in plugins.source_files(module, file.resolve()).items():
                        watched.add(self._input(f"code-{name}", relative(each, self.folder)))
        return dict(sorted(code.items())), sorted(watched)

    def _check_setting_names(self, cells: list[Cell], choices: Mapping[str, Choice]) -> None:
        """A setting reaches those methods that have it, and must reach at least one."""
        known_to = {method: settings_of(self.grid, method) for method in self.grid.methods}
        anywhere = {key: None for known in known_to.values() for key in known}
        shared = self.grid.search.space if self.grid.search else {}
        reached: dict[tuple[str, str], dict[str, Any]] = {
            ("search.space", key): anywhere for key in shared
        }
        for cell in cells:
            choice = choices[cell.folder]
            known = known_to[cell.method]
            for place, level in choice.levels.items():
                for key in level:
                    reached.setdefault((place, key), {}).update(known)
        for (place, key), names in reached.items():
            if key not in names:
                raise InputError(f"{place}: for its methods, {unknown('setting', key, names)}")

    def _add(self, folder: str, step: Step, /, **params: Any) -> str:
        self.steps[folder], self.params[folder] = step, params | {"lnltk": __version__}
        return folder

    def _input(self, name: str, path: str) -> str:
        if not self._located(path).is_dir():
            require_file(self._located(path))
        self.links[link := f"inputs/{slug(name)}"] = path
        return link

    def _beside_grid(self, path: str) -> str:
        return _joined(Path(self.request.grid).parent, path)

    def _located(self, path: str) -> Path:
        return Path(os.path.normpath(self.folder / path))


def _check_namesakes(methods: set[str]) -> None:
    """A plug-in takes over its name once imported, so the built-in's cells might train it too."""
    built_in = {each.lower() for each in methods} & BUILT_IN.keys()
    for typed in sorted(each for each in methods if ":" in each):
        with _at(f"method {typed}"):
            if (name := import_method(typed)) in built_in and typed != BUILT_IN[name]:
                raise InputError(
                    f"it would take the place of the built-in {name}, which this grid also has. "
                    "Give its class another `name`."
                )


def _stated_flags(level: Grid | Source) -> dict[str, Any]:
    return level.ingest | ({} if level.split_seed is None else {"split_seed": level.split_seed})


def _ingest_flags(flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that draw rows, and those that say how to read the source."""
    for key in flags:
        if key not in _INGEST_FLAGS:
            raise InputError(f"for ingest, {unknown('key', key, _INGEST_FLAGS)}")
    options = {key: value for key, value in flags.items() if key not in Split.model_fields}
    try:
        split = Split(**{key: flags[key] for key in flags.keys() - options.keys()})
        SourceOptions(**options)
    except ValidationError as error:
        raise InputError(f"ingest.{explain(error, Split)}") from error
    if split.val_fraction + split.test_fraction >= 1:
        raise InputError("the fractions leave no training rows. Lower them.")
    if not split.val_fraction + split.test_fraction:
        split = Split(train_rows=split.train_rows)  # the source brings its own split
    return split.model_dump(exclude_defaults=True), options


def _joined(start: str | Path, path: object) -> str:
    joined = os.path.normpath(Path(start) / Path(str(path)).expanduser())
    return f"./{joined}" if is_named(joined) else joined


@contextmanager
def _at(place: str, separator: str = ": ") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{separator}{error}") from error
