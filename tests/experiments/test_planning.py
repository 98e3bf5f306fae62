import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from lnltk.artifacts import Checkpoint, Dataset, Split
from lnltk.experiments.plan import Request, slug
from lnltk.experiments.planning import Planner
from tests.data import blobs, stripes

SHIPPED = Path(__file__).parents[2] / "stages" / "grids"
CE = 'methods = ["ce"]\n'
SYM = 'noise.sym = { noise = "symmetric", rate = 0.3 }\n'


def states(lnltk):
    return [cell["state"] for cell in lnltk("status out --json").json]


def settings_of(cell):
    return json.loads(Path(f"out/runs/{cell}/seed0/params.json").read_text())["settings"]


def test_the_narrower_level_wins_and_a_setting_reaches_the_methods_that_have_it(lnltk, grid_file):
    grid_file(
        """
        settings.refine_rate = 0.2
        sources.blobs.settings = { lr = 0.1, momentum = 0.1, dropout = 0.1, jitter = 0.1 }
        noise.clean.settings = { momentum = 0.2, dropout = 0.2, jitter = 0.2 }
        methods.ce.settings = { dropout = 0.3, jitter = 0.3 }
        methods.ularef.sweep.epochs = [7, 8]
        overrides = [{ methods = "c*", settings.jitter = 0.4 }]
        """
    )
    lnltk("grid grid.toml -o out --set epochs=5")
    shared = {"arch": "linear", "lr": 0.1, "momentum": 0.2}
    assert settings_of("blobs/clean/ce") == shared | {"epochs": 5, "dropout": 0.3, "jitter": 0.4}
    own = {"epochs": 8, "dropout": 0.2, "jitter": 0.2, "refine_rate": 0.2}
    assert settings_of("blobs/clean/ularef/epochs-8") == shared | own


def test_methods_share_each_seeds_data_and_images_are_stored_once(lnltk, grid_file):
    np.savez("data.npz", **stripes(rows=300, side=32))
    grid_file(f'{SYM}seeds = 2\ningest.val_fraction = 0.2\nmethods = ["ce", "ularef"]')
    lnltk("grid grid.toml -o out --run --set epochs=1")
    seen = {
        seed: {
            Checkpoint.load(each).training_hash for each in Path("out").rglob(f"{seed}/model.h5")
        }
        for seed in ("seed0", "seed1")
    }
    assert len(seen["seed0"]) == len(seen["seed1"]) == 1
    assert seen["seed0"] != seen["seed1"]
    stored = sum(path.stat().st_size for path in Path("out/data").rglob("*.h5"))
    assert stored < 1.3 * Path("data.npz").stat().st_size

    lnltk("ingest data.npz -o split.h5 --val-fraction 0.2 --seed 1")
    lnltk("corrupt split.h5 -o hand.h5 --noise symmetric --rate 0.3 --seed 1")
    assert seen["seed1"] == {Dataset.load("hand.h5").training_hash}


def test_a_tables_encoding_is_fitted_on_each_seeds_training_rows(lnltk, grid_file):
    rows = (f"{row * row},{'ab'[row % 2]}" for row in range(40))
    Path("t.csv").write_text("\n".join(["size,kind", *rows]))
    grid_file(f'{CE}ingest = {{ label = "kind", test_fraction = 0.5 }}', 'sources.t.path = "t.csv"')
    lnltk("grid grid.toml -o out --run")
    lnltk("ingest t.csv -o hand.h5 --label kind --test-fraction 0.5")
    assert Path("hand.h5").read_bytes() == Path("out/data/t/seed0/data.h5").read_bytes()


def test_train_rows_keeps_the_same_rows_whatever_their_labels(lnltk, grid_file, refused):
    arrays = blobs(gap=1.5)
    np.savez("other.npz", **arrays | {"y_train": np.roll(arrays["y_train"], 1)})
    grid_file(f'{CE}sources.other.path = "other.npz"\ningest.train_rows = 50')
    lnltk("grid grid.toml -o out --run")
    kept, other = (Dataset.load(f"out/data/{name}/seed0/data.h5") for name in ("blobs", "other"))
    assert (len(kept.train_rows), len(kept.rows(Split.TEST))) == (50, 90)
    assert kept.ids.tolist() == other.ids.tolist()
    rows = kept.ids[kept.train_rows].astype(int)
    assert np.allclose(kept.features[kept.train_rows], arrays["x_train"][rows])
    assert (kept.train_annotation.labels() == arrays["y_train"][rows]).all()
    assert "trains on 50 of its training rows" in lnltk("table out").out
    assert "1 to 180" in refused("ingest data.npz -o few.h5 --train-rows 181")


def test_planning_again_and_the_smoke_run_leave_the_results_alone(lnltk, grid_file, times):
    grid_file(f"{CE}seeds = 2")
    lnltk("grid grid.toml -o out --run")
    before = times("out")
    for command in ("grid grid.toml -o out", "grid out --run", "grid out --smoke"):
        lnltk(command)
    assert {name: when for name, when in times("out").items() if "smoke/" not in name} == before
    (model,) = Path("out/smoke").rglob("model.h5")
    assert Checkpoint.load(model).epoch == 1


def test_changed_files_make_their_cells_stale(lnltk, grid_file):
    Path("mine.toml").write_text("lr = 0.1")
    grid_file('methods.ce.recipe = "mine.toml"\nmethods.ularef = {}')
    lnltk("grid grid.toml -o out")
    assert states(lnltk) == ["waiting", "waiting"]
    lnltk("grid out --run")
    Path("mine.toml").write_text("lr = 0.2")
    assert states(lnltk) == ["stale", "done"]
    lnltk("step out/runs/blobs/given/ce/seed0")
    model = Checkpoint.load("out/runs/blobs/given/ce/seed0/model.h5")
    assert model.provenance.settings["lr"] == 0.2
    np.savez("data.npz", **blobs(seed=1))
    assert states(lnltk) == ["stale", "stale"]
    grid_file(CE)
    assert "has changed since it was planned" in lnltk("status out").err


def test_results_stand_without_the_source_and_the_models(lnltk, grid_file):
    grid_file(CE)
    lnltk("grid grid.toml -o elsewhere/deep --run")
    shutil.copytree("elsewhere/deep", "out", ignore=shutil.ignore_patterns("*.h5", "inputs"))
    assert states(lnltk) == ["done"]


def test_a_failed_cell_says_why_and_stops_no_other(lnltk, grid_file):
    grid_file('methods.ce.settings.select = "val_true"\nmethods.ularef = {}')
    assert "1 of 2 cells failed" in lnltk("grid grid.toml -o out --run", status=1).err
    assert states(lnltk) == ["failed", "done"]
    assert "needs validation rows" in lnltk("status out").out
    grid_file('methods = ["ce", "ularef"]')
    lnltk("grid out")
    assert states(lnltk) == ["waiting", "done"]


def test_a_failed_dataset_fails_its_cells(lnltk, grid_file):
    grid_file(f"{CE}ingest.train_rows = 9999")
    lnltk("grid grid.toml -o out --run", status=1)
    assert "--train-rows 9999" in lnltk("status out --json").json[0]["error"]


def test_paths_and_parts_come_from_the_command_line_and_are_remembered(lnltk, grid_file):
    Path("sets").mkdir()
    for name in ("sets/a.npz", "mine.npz"):
        shutil.copy("data.npz", name)
    grid_file(f"{CE}seeds = 3", 'sources = { a.path = "a.npz", cifar10 = {}, c.path = "no.npz" }')
    flags = "--root sets --source cifar10=mine.npz --only source=a,cif* --only seed=1"
    lnltk(f"grid grid.toml -o deep/out {flags}")
    lnltk("grid deep/out --run")
    done = [
        cell["cell"] for cell in lnltk("status deep/out --json").json if cell["state"] == "done"
    ]
    assert done == ["runs/a/given/ce/seed1", "runs/cifar10/given/ce/seed1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('method = ["ce"]', "Did you mean 'methods'"),
        ("methods.ce.setings = {}", "methods.ce.setings: there is no key"),
        (f"{CE}table.referenc = 'ce'", "Did you mean 'reference'"),
        (f"{CE}table.reference = 'ularef'", "table.reference"),
        ('methods = ["nope"]', "methods.nope: Unknown method"),
        (f'{CE}recipe = "{{method}}-nope"', "Unknown recipe 'ce-nope'"),
        (f'{CE}recipe = "nope.toml"', "nope.toml does not exist"),
        (f"{CE}settings.refine_rate = 0.5", "no setting 'refine_rate'"),
        ("methods.ce.sweep.lr = [0.1, -1]", "lr=-1"),
        ("methods.ce.sweep.lr = [0.1, 0.1]", "given twice"),
        ("methods.ce.sweep.lr = []", "methods.ce.sweep.lr"),
        ('methods.ce.noise = "sym"', "methods.ce.noise"),
        ('methods.ce.label = "x"\nmethods.ularef.label = "x"', "different labels"),
        (f'{CE}noise.a = {{ noise = "symmetric", rate = 30 }}', "noise.a: --rate 30"),
        ('methods = ["dividemix"]\nnoise.a = { partial = "uniform", flip = 0.1 }', "candidate"),
        (f"{CE}ingest.val_fractoin = 0.1", "Did you mean 'val_fraction'"),
        (f"{CE}ingest.val_fraction = 10", "ingest.val_fraction"),
        (f"{CE}seeds = 0", "seeds"),
        (f'{CE}sources.more.path = "nope.npz"', "--source more=PATH"),
        (f'{CE}slurm.time = "1\\necho"', "slurm.time"),
    ],
)
def test_a_bad_grid_writes_nothing(grid_file, refused, text, message):
    grid_file(text)
    error = refused("grid grid.toml -o out")
    assert message in error
    assert "grid.toml" in error
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["Makefile", "dvc.yaml", "data/.gitignore"])
def test_someone_elses_file_is_kept(grid_file, refused, name):
    grid_file(CE)
    Path("out/data").mkdir(parents=True)
    Path("out", name).write_text("mine")
    assert "not written by lnltk" in refused("grid grid.toml -o out")


def test_different_names_get_different_plain_folders():
    names = ["elr", "ELR", "elr+", "a b", "a-b", "a--b", "a/b", "..", "", "-x", "日本", "$(x)"]
    folders = list(map(slug, names))
    assert len({each.lower() for each in folders}) == len(names)
    for folder in folders:
        assert folder.replace("-", "").replace("+", "").isalnum()
        assert folder[0] != "-"


# Methods x conditions x seeds, counted from the papers.
CELLS = {
    "ularef-table1": 10 * 8 * 5,
    "ularef-table2": 10 * 2 * 5,
    "ularef-table3": 9 * 8 * 5,
    "ularef-table4": 7 * 5 * 5,
    "ularef-table4-published": 7 * 3 * 5,
    "ularef-table6": 9 * 5,
    "ularef-table7": 2 * 8 * 5,
    "ularef-figure1": (1 + 3 * 5 + 6 + 6) * 5,
    "ularef-figure2": 3 * 3 * 5 * 5,
    "ularef-figure3": 5 * 5,
    "unbiased-table1": 2 * 5 * 3,
    "unbiased-table2": 2 * 4 * 3,
    "unbiased-table3": 4 * 4 * 3,
    "cifar-n": 6 * 11 * 5,
}


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.toml")), ids=lambda file: file.stem)
def test_each_shipped_grid_plans_with_a_real_recipe_for_each_cell(file, tmp_path):
    for name in ("lost", "BirdSong", "MSRCv2", "Soccer Player", "Yahoo! News"):
        (tmp_path / f"{name}.mat").touch()
    planner = Planner(Request(str(file), root=str(tmp_path)), tmp_path / "out")
    cells = planner.plan().cells
    assert len(cells) == CELLS[file.stem]
    for params in (planner.params[cell.folder] for cell in cells):
        assert params["recipe_holds"]["method"] == params["method"]


def test_table_1_tells_coteaching_the_share_of_labels_that_its_noise_makes_wrong(tmp_path):
    planner = Planner(Request(str(SHIPPED / "ularef-table1.toml")), tmp_path / "out")
    told = {}
    for cell in planner.plan().cells:
        params = planner.params[cell.folder]
        if params["method"] == "coteaching":
            told[params["recipe"]] = (params["recipe_holds"] | params["settings"])["noise_rate"]
    assert planner.grid.noise["symmetric80"].corruption() == {"noise": "uniform", "rate": 0.8}
    assert told["coteaching-cifar10-symmetric80"] == pytest.approx(0.8 * 9 / 10)
    assert told["coteaching-cifar100-symmetric80"] == pytest.approx(0.8 * 99 / 100)
    assert told["coteaching-cifar10-symmetric50"] == 0.5


def test_the_noise_that_changes_rows(lnltk, grid_file):
    grid_file(
        """
        methods = ["ce"]
        noise.open = { open_set = "data.npz", open_rate = 0.25 }
        noise.tail = { long_tail = 4, noise = "part-dependent", rate = 0.2 }
        """
    )
    lnltk("grid grid.toml -o out --run")
    described = [
        lnltk(f"inspect out/data/blobs/{name}/seed0/data.h5 --json").json
        for name in ("open", "tail")
    ]
    assert (described[0]["realised_noise_rate"], described[1]["train_rows"]) == (0.25, 60 + 30 + 15)


def test_a_class_file_starts_at_the_grids_folder(lnltk, grid_file):
    Path("names.txt").write_text("one\ntwo\nthree\n")
    grid_file(f'{CE}ingest.classes = "names.txt"')
    lnltk("grid grid.toml -o out --run")
    assert Dataset.load("out/data/blobs/source/data.h5").classes == ("one", "two", "three")


@pytest.mark.parametrize("arch", ["someone/text-model", "hf-hub:someone/net", "resnet18.a1_in1k"])
def test_a_pretrained_network_is_planned_without_loading_it(lnltk, grid_file, arch):
    grid_file(f'methods.ce.settings.arch = "{arch}"')
    lnltk("grid grid.toml -o out")
    assert settings_of("blobs/given/ce")["arch"] == arch
