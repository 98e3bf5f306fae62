"""Every command in turn, each on what the earlier ones wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.commands.inputs import language_model, write_inputs
from benchmarks.commands.timing import CHECKOUT, FailedError, Seconds, Stopwatch, remove
from benchmarks.common import Table
from lnltk.asking.cache import CACHE_NAME
from lnltk.features import encoders

SIZES = ("small", "large")


@dataclass(frozen=True)
class Command:
    """The function of the same name takes the same arguments, and the flags as keywords."""

    words: str
    keywords: dict[str, Any] = field(default_factory=dict)
    in_python: bool = True
    takes_a_list: bool = False

    def shell(self, names: dict[str, str]) -> list[str]:
        words = self.words.split()
        for key, value in self.keywords.items():
            flag = key.replace("_", "-").replace("start", "from")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", ",".join(value) if isinstance(value, list) else str(value)]
        return ["-m", "lnltk", *(each.format(**names) for each in words)]

    def python(self, names: dict[str, str]) -> list[str]:
        name, *arguments = self.words.split()
        keywords = [f"{key}={value!r}" for key, value in self.keywords.items()]
        given = [repr(arguments)] if self.takes_a_list else map(repr, arguments)
        call = f"lnltk.{name}({', '.join([*given, *keywords])})"
        return ["-c", f"import lnltk; {call.format(**names)}"]


_MODEL = {"model": "warm.h5"}
_MASK = _MODEL | {"mask": "mask.h5"}
_ASKED = {"classes": ["a", "b"], "url": "{url}", "model": "stand-in"}
COMMANDS = [
    Command("--help", in_python=False),
    Command("audit {source}", {"out": "audit"}),
    Command("predict audit/model.h5 {new}", {"out": "predictions.csv"}),
    Command("audit {source}", {"reference": "audit", "out": "batch"}),
    Command("review audit", {"browser": False}),
    Command("apply {source} audit/review.csv", {"flagged": "accept", "out": "{copy}"}),
    Command("export audit/model.h5", {"out": "model.onnx"}),
    Command("ask texts.csv", _ASKED | {"out": "asked.csv"}),
    Command("embed texts.csv", {"encoder": encoders.DEFAULT_TEXT_ENCODER, "out": "embedded.h5"}),
    Command("ingest {source}", {"out": "clean.h5"}),
    Command("corrupt clean.h5", {"noise": "symmetric", "rate": 0.4, "out": "data.h5"}),
    Command("warmup data.h5", {"method": "ularef", "out": "warm.h5"}),
    Command("detect data.h5", _MODEL | {"out": "mask.h5"}),
    Command("enhance data.h5", _MASK | {"out": "enhanced.h5"}),
    Command("refine data.h5", _MASK | {"enhanced": "enhanced.h5", "out": "labels.h5"}),
    Command("train data.h5", {"out": "model.h5"}),
    Command("evaluate data.h5 model.h5"),
    Command("inspect model.h5"),
    Command("export mask.h5", {"out": "mask.csv"}),
    Command("report model.h5 mask.h5", {"out": "figures"}, takes_a_list=True),
    Command("grid methods.toml", {"run": True, "out": "grid"}),
    Command("status grid"),
    Command("table grid"),
    Command("methods", in_python=False),
    Command("recipes", in_python=False),
]


def compare(
    watch: Stopwatch,
    sizes: Sequence[str],
    only: Sequence[str],
    earlier: Path | None,
    small_table: Path | None = None,
) -> None:
    print("Seconds on the clock, and in brackets those of all the cores together.")
    encoders.load_text_encoder(encoders.DEFAULT_TEXT_ENCODER, "cpu")  # downloads and converts it
    table, checkouts = Table(), [CHECKOUT, *filter(None, [earlier])]
    with language_model() as url:
        for size in sizes:
            folders = [watch.installed(each, f"{size}{n}") for n, each in enumerate(checkouts)]
            for folder in folders:
                names = write_inputs(folder, size == "large", small_table) | {"url": url}
            for command in COMMANDS:
                shown = " ".join(command.shell(names | {"url": "URL"})[2:])
                if any(each in shown for each in only):
                    row = {"Input": size, "Command": f"`{shown}`"}
                    table.add(row | _times(watch, command, names, folders))


def _times(
    watch: Stopwatch, command: Command, names: dict[str, str], folders: list[Path]
) -> dict[str, object]:
    def timed(folder: Path, words: list[str]) -> Seconds:
        if out := command.keywords.get("out"):
            path = folder / out.format(**names)
            for each in (path, path.with_suffix(".changes.csv"), folder / CACHE_NAME):
                remove(each)
        try:
            return watch.run(folder, words, {"OPENAI_API_KEY": "none"})
        except FailedError:
            if folder == folders[0]:
                raise
            return Seconds(float("nan"), float("nan"))  # the earlier checkout lacks the command

    sides = {"Shell": partial(timed, folders[0], command.shell(names))}
    if command.in_python:
        sides["Python"] = partial(timed, folders[0], command.python(names))
    if folders[1:]:
        sides["Earlier"] = partial(timed, folders[1], command.shell(names))
    found = dict(zip(sides, watch.best(*sides.values()), strict=True))
    row: dict[str, object] = {"Shell": None, "Python": ""} | found
    return row | ({"Ratio": found["Shell"] / found["Earlier"]} if folders[1:] else {})
