"""A user's own method, with the example taken from the manual; and the catalogue."""

import re
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from lnltk import methods
from lnltk.artifacts import Checkpoint, Kind
from tests.data import learned

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "methods.md").read_text(encoding="utf-8")
TYPED = "my_methods:Gce"


def block(language):
    page = DOCS / ("example-paper.md" if language == "python" else "extending.md")
    found = re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return found[0].replace("gce:Gce", TYPED)


@pytest.fixture(autouse=True)
def package(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("package")
    (folder / "my_methods.py").write_text(block("python"))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(methods, "_imported", {})
    yield folder
    sys.modules.pop("my_methods", None)


def install(folder, points):
    metadata = folder / "my_methods-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-methods\nVersion: 1.0\n")
    lines = [f"{name} = {path}" for name, path in points.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[lnltk.methods]", *lines]))


def as_in_a_new_process():
    methods._imported.clear()
    sys.modules.pop("my_methods", None)


def test_an_installed_method_works_like_a_built_in(lnltk, package):
    install(package, tomllib.loads(block("toml"))["project"]["entry-points"]["lnltk.methods"])
    lnltk("train digits -o whole.h5 --method gce --set q=0.5 --epochs 2")
    lnltk("train digits -o half.h5 --method gce --set q=0.5 --epochs 2 --until 1")
    as_in_a_new_process()
    lnltk("train digits -o rest.h5 --from half.h5")
    lnltk("detect digits --model rest.h5 -o mask.h5")
    assert learned("rest.h5") == learned("whole.h5")
    assert Checkpoint.load("rest.h5").history[-1]["test_accuracy"] > 0.8
    assert re.search(
        r"^gce +label +Generalised cross-entropy.$", lnltk("methods").out, re.MULTILINE
    )


def test_a_typed_class_must_be_typed_again_except_to_predict(lnltk, refused):
    lnltk(f"train digits -o half.h5 --method {TYPED} --epochs 2 --until 1")
    as_in_a_new_process()
    assert "Unknown method 'gce'" in refused("train digits -o rest.h5 --from half.h5")
    lnltk("predict half.h5 digits -o predictions.csv")
    assert "my_methods" not in sys.modules
    lnltk(f"detect digits --model half.h5 --method {TYPED} -o mask.h5")
    as_in_a_new_process()
    lnltk(f"train digits -o rest.h5 --from half.h5 --method {TYPED}")
    assert Checkpoint.load("rest.h5").epoch == 2


def test_a_checkpoint_goes_on_with_the_built_in_that_a_plug_in_has_since_replaced(lnltk, package):
    lnltk("train digits -o half.h5 --method gce --epochs 2 --until 1")
    install(package, {"gce": TYPED})
    lnltk("train digits -o rest.h5 --from half.h5")
    assert "my_methods" not in sys.modules and not Checkpoint.load("rest.h5").is_plug_in


def test_a_plug_in_does_not_go_on_from_the_built_in_of_its_name(lnltk, refused):
    lnltk("train digits -o half.h5 --method gce --epochs 2 --until 1")
    assert "built-in gce" in refused(f"train digits -o rest.h5 --from half.h5 --method {TYPED}")


@pytest.mark.parametrize("order", [1, -1])
def test_a_grid_cannot_compare_a_plug_in_with_the_built_in_of_its_name(refused, order):
    rows = [f'methods.mine.method = "{TYPED}"', "methods.gce = {}"][::order]
    Path("grid.toml").write_text("\n".join(['sources = ["digits"]', *rows]))
    assert "another `name`" in refused("grid grid.toml -o out")


def test_no_file_can_have_a_module_imported(lnltk, refused):
    lnltk("train digits -o model.h5 --method ce --epochs 2 --until 1")
    replace(Checkpoint.load("model.h5"), method=TYPED).save("crafted.h5")
    Path("recipe.toml").write_text(f'method = "{TYPED}"')
    for command in (
        "train digits -o out.h5 --from crafted.h5",
        "detect digits -o out.h5 --model crafted.h5",
        "train digits -o out.h5 --recipe recipe.toml",
        "train digits -o out.h5 --recipe recipe.toml --method ce",
    ):
        assert "Unknown method" in refused(command)
    assert "my_methods" not in sys.modules


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("absent_module:Gce", "PYTHONPATH"),
        ("my_methods:Absent", "Could not load"),
        ("my_methods:GceSettings", "not a subclass"),
        ("my_methods:Method", "must set `kinds`"),
        ("my_methods:Unnamed", "built-in name 'ce'"),
    ],
)
def test_a_faulty_class_is_refused(refused, package, typed, message):
    extra = "from lnltk.methods.ce import CrossEntropy\nclass Unnamed(CrossEntropy): pass\n"
    (package / "my_methods.py").write_text(block("python") + extra)
    assert message in refused(f"train digits -o out.h5 --method {typed}")


def test_faulty_entry_points_leave_the_built_ins_alone(lnltk, package):
    install(package, {"ce": TYPED, "misnamed": TYPED, "broken": "absent_module:Gce"})
    listing = lnltk("methods")
    assert [line.split()[0] for line in listing.out.splitlines()[1:]] == list(methods.BUILT_IN)
    assert "calls itself 'gce'" in listing.err
    assert "Left out broken" in listing.err


def test_a_methods_settings_are_shown_with_their_defaults(lnltk, refused):
    shown = lnltk("methods ELR+").out
    assert re.search(r"^target_momentum +0.7 +0.7$", shown, re.MULTILINE)
    assert re.search(r"^arch +mlp +cnn$", shown, re.MULTILINE)
    assert re.search(r"^q +0.7", lnltk(f"methods {TYPED}").out, re.MULTILINE)
    assert "Choose from" in refused("methods elr++")


def test_each_method_takes_the_annotations_that_the_manual_gives_it():
    kinds = {"L": Kind.LABEL, "C": Kind.CANDIDATES, "V": Kind.VOTES, "B": Kind.BLANK}
    rows = re.findall(r"^\| `([a-z+]+)` \| ([LCVB, ]+) \|", PAGE, re.MULTILINE)
    stated = {name: {kinds[each] for each in letters.split(", ")} for name, letters in rows}
    taken = {name: methods.find_method(name).kinds - {Kind.TAGS} for name in methods.BUILT_IN}
    assert stated == taken
