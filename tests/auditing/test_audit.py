"""What `audit` finds in a user's own tables and images."""

import json
import shutil
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lnltk import audit, predict
from lnltk.artifacts import Dataset
from tests.data import blobs, with_candidates
from tests.reviews import COLUMNS
from tests.tables import photos, read_text, table

pytestmark = pytest.mark.usefixtures("quick_posterior")


def summary():
    return json.loads(Path("out/summary.json").read_text())


def review():
    return read_text("out/review.csv").set_index("id")


def flagged():
    return set(review().query("flagged == 'true'").index)


def test_a_messy_table(lnltk):
    frame, truth = table()
    wrong = set(frame["id"][frame["label"] != truth])
    blank, respelled, gap = frame.index[frame["label"] == truth][:3]
    frame["region"] = ["NA", "EU"] * 60
    frame.loc[blank, "label"], frame.loc[gap, "x5"] = "", None
    frame.loc[respelled, "label"] = truth[respelled].title() + " "
    frame.to_csv("t.csv", index=False)
    outcome = lnltk("audit t.csv --id id -o out")

    assert flagged() == wrong
    assert tuple(read_text("out/review.csv").columns) == COLUMNS
    assert review()["suggested"][frame["id"]].tolist() == truth.tolist()
    assert pd.to_numeric(review()["p_wrong"][:-1]).is_monotonic_decreasing
    assert review().iloc[-1][["label", "p_wrong", "reason"]].tolist() == [
        *("", "", f"blank label; looks like {truth[blank]}")
    ]
    found = summary()
    assert (found["rows"], found["flagged"], found["trustworthy"]) == (120, 12, True)
    assert found["visible_noise_rate"] == pytest.approx(0.1, abs=0.02)
    assert "test_accuracy" not in found
    assert Dataset.load("out/data.h5").features.shape[1] == 8 + 2
    assert "Merged spellings" in outcome.err
    for part in ("category  region", "12 of 119 labels look wrong", "lnltk apply t.csv out/review"):
        assert part in outcome.out

    # The audit itself changes no label, and `apply` none without a decision.
    lnltk("apply t.csv out/review.csv -o same.csv")
    assert Path("same.csv").read_bytes() == Path("t.csv").read_bytes()
    lnltk("apply t.csv out/review.csv -o fixed.csv --flagged accept")
    assert set(read_text("fixed.changes.csv")["id"]) == wrong

    new = frame.drop(columns="label").assign(region="ASIA", x7=None)
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    lnltk("predict out/model.h5 new.csv -o p.csv")
    assert (read_text("p.csv")["label"] == truth).mean() > 0.95


def test_the_artifacts_are_the_stages_own(lnltk, quick_posterior):
    np.savez("t.npz", **blobs(noise=0.2))
    lnltk("audit t.npz -o out --seed 3")
    quick_posterior.clear()
    lnltk("ingest t.npz -o data.h5 --seed 3")
    lnltk("detect data.h5 --score posterior -o mask.h5 --seed 3")
    lnltk("train data.h5 --method posterior --mask mask.h5 -o model.h5 --seed 3")
    for name in ("data.h5", "mask.h5", "model.h5"):
        assert Path("out", name).read_bytes() == Path(name).read_bytes()
    assert summary()["f1"] > 0.9
    assert summary()["test_accuracy"] > 0.9


def test_random_features_flag_nothing(lnltk, brief_training):
    frame, _ = table(noise=0, gap=0.0)
    frame.loc[0, "label"] = ""
    frame.to_csv("t.csv", index=False)
    outcome = lnltk("audit t.csv -o out")
    printed = outcome.out
    assert "To use 'id' instead, name it with --id" in outcome.err
    assert (summary()["trustworthy"], flagged()) == (False, set())
    assert set(review()["reason"]) == {"cannot be judged", "blank label"}
    assert review()["suggested"].equals(review()["label"])
    assert "cannot be judged" in printed
    assert "Predict" not in printed


def test_clean_labels_and_the_caveat_on_test_rows(lnltk):
    table(noise=0)[0].to_csv("t.csv", index=False)
    printed = " ".join(lnltk("audit t.csv --id id -o out --test-fraction 0.25").out.split())
    assert (len(review()), flagged(), summary()["test_accuracy"]) == (90, set(), 1)
    assert "None of the 90 labels is flagged, but how many are wrong is unknown" in printed
    assert "against their given labels" in printed


def test_duplicates_do_not_vouch_for_each_other(brief_training):
    frame, truth = table()
    twice = pd.concat([frame, frame], ignore_index=True).drop(columns="id")
    right = int(np.flatnonzero(frame["label"] == truth)[0])
    twice.loc[right, "label"] = "fox" if truth[right] != "fox" else "cat"
    result = audit(twice)
    assert (result.flagged == (twice["label"] != np.tile(truth, 2))).all()
    clashing = result.review["reason"].str.contains("duplicate with another label")
    assert set(result.review.index[clashing]) == {right, right + 120}


def test_equal_rows_of_a_coarse_table_are_no_duplicates():
    frame = pd.DataFrame({"colour": ["red", "blue"] * 40, "label": ["a", "b"] * 39 + ["b", "b"]})
    result = audit(frame)
    assert result.summary["conflicting_rows"] == 0
    assert np.flatnonzero(result.flagged).tolist() == [78]


def test_a_class_of_one_is_not_judged():
    frame, _ = table(noise=0)
    frame.loc[7, "label"] = "yak"
    result = audit(frame, id="id")
    assert result.review.loc[7, ["flagged", "reason"]].tolist() == [False, "too few to judge"]
    assert "too few rows to judge: yak" in repr(result)


def test_a_suggestion_may_lie_outside_the_votes(lnltk, brief_training):
    frame, truth = table(noise=0)
    rng, other = np.random.default_rng(0), {"cat": "dog", "dog": "fox", "fox": "cat"}
    votes = [(frame["id"][0], "bad", other[truth[0]])]
    votes += [(frame["id"][1], "bad", other[truth[1]]), (frame["id"][1], "good", truth[1])]
    for item, label in zip(frame["id"][2:], truth[2:], strict=True):
        for who, errs in (("good", 0.02), ("fair", 0.15), ("bad", 0.5)):
            votes.append((item, who, other[label] if rng.random() < errs else label))
    pd.DataFrame(votes, columns=["id", "annotator", "label"]).to_csv("v.csv", index=False)
    frame.drop(columns="label").assign(truth=truth).to_csv("t.csv", index=False)
    assert "truth: named like" in lnltk("audit t.csv --votes v.csv -o out").out
    assert review()["suggested"][frame["id"]].tolist() == truth.tolist()
    assert review()["reason"]["00000"] == f"looks like {truth[0]}"
    assert review()["reason"]["00001"].startswith("votes tied")
    lnltk("apply t.csv out/review.csv -o fixed.csv --flagged accept")
    assert read_text("fixed.csv")["final_label"].tolist() == truth.tolist()


def test_candidate_sets_get_suggestions():
    arrays = blobs(gap=6.0)
    result = audit(with_candidates(arrays, flip=0.5))
    assert (result.suggested.astype(int) == arrays["true_train"]).mean() > 0.95
    frame, truth = table(noise=0)
    frame.loc[0, "label"] = "cat|dog|fox"
    result = audit(frame, id="id")
    assert result.review["reason"][0] == f"several candidates; looks like {truth[0]}"


def test_text_is_embedded_if_the_extra_is_installed(monkeypatch, caplog):
    texts = [f"review {n} says it is {'good' if n % 2 else 'bad'} on the whole" for n in range(60)]
    labels = np.arange(60) % 2
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert audit(texts, labels).predict(texts[:2])["label"].tolist() == [0, 1]
    assert "lnltk[text]" in caplog.text

    model = SimpleNamespace(encode=lambda texts, **_: [[len(t), "good" in t] for t in texts])
    module = SimpleNamespace(SentenceTransformer=lambda *_, **__: model)
    module.__spec__ = ModuleSpec("stand-in", None)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    assert list(audit(texts, labels).model.input_format["shape"]) == [2]
    assert "embedding" not in audit(texts, labels, text_encoder="none").model.preprocessing


def test_a_messy_image_folder(lnltk, refused, embedded):
    photos("photos")
    Path("photos/empty").mkdir()
    Path("photos/.ipynb_checkpoints").mkdir()
    for junk in (".DS_Store", "red/._ok.png", ".ipynb_checkpoints/a.png", "red/zero.jpg"):
        Path("photos", junk).touch()
    Image.effect_noise((64, 64), 50).save("photos/red/cut.jpg")
    Path("photos/red/cut.jpg").write_bytes(Path("photos/red/cut.jpg").read_bytes()[:900])
    shutil.copyfile("photos/blue/0.png", "photos/red/copy.png")
    message = refused("audit photos -o out --size 28")
    assert "red/cut.jpg" in message
    assert "red/zero.jpg" in message
    assert not embedded
    assert not Path("out").exists()

    notes = lnltk("audit photos -o out --size 28 --skip-bad-images").err
    assert "class folder empty" in notes
    assert (len(review()), flagged()) == (26, {"red/stray.png", "red/copy.png"})
    assert review()["reason"]["blue/0.png"] == "duplicate with another label"
    lnltk("apply photos out/review.csv -o fixed --flagged accept")
    assert Path("fixed/blue/stray.png").is_file()
    assert predict("out/model.h5", "photos/red/stray.png")["label"].tolist() == ["blue"]


def test_images_are_judged_as_a_viewer_shows_them(lnltk, embedded):
    photos("photos")
    grey = np.zeros((28, 28), np.uint8)
    grey[:14] = 255
    ink = Image.new("RGBA", (28, 28))
    ink.putalpha(Image.fromarray(255 - grey))
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    Image.fromarray(grey).convert("RGB").save("photos/red/a-plain.png")
    Image.fromarray(grey).save("photos/red/a-grey.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save("photos/red/a-deep.png")
    ink.save("photos/red/a-clear.png")
    Image.fromarray(grey[::-1]).save("photos/red/a-turned.png", exif=exif)
    lnltk("audit photos -o out --size 28")
    dataset = Dataset.load("out/features.h5")
    alike = np.strings.startswith(dataset.ids, "red/a-")
    np.testing.assert_allclose(dataset.features[alike], dataset.features[alike][[0] * 5], atol=1e-5)
    assert np.ptp(predict("out/model.h5", "photos")["probability"][alike]) < 1e-4


def test_only_new_images_are_embedded_again(lnltk, embedded, brief_training):
    photos("photos")
    lnltk("audit photos -o out --size 28")
    first = Path("out/features.h5").read_bytes()
    lnltk("audit photos -o out --size 28")
    assert (sum(embedded), Path("out/features.h5").read_bytes()) == (25, first)

    Path("photos/red/stray.png").rename("photos/blue/stray.png")
    Image.new("RGB", (20, 20), (200, 60, 40)).save("photos/red/3.png")
    lnltk("audit photos -o out --size 28")
    assert sum(embedded) == 26
    lnltk("audit photos -o fresh --size 28")
    reused, fresh = (Dataset.load(f"{name}/features.h5").features for name in ("out", "fresh"))
    np.testing.assert_allclose(reused, fresh, atol=1e-5)
    lnltk("audit photos -o out --size 42")
    assert sum(embedded) == 26 + 25 + 25


def test_arrays_load_no_library_for_tables_images_or_plots(tmp_path):
    np.savez(tmp_path / "t.npz", **blobs())
    script = (
        "import sys, lnltk; assert 'torch' not in sys.modules\n"
        "for _ in range(2): lnltk.audit('t.npz', out='out')\n"
        "print(*{'lnltk.sources.tables.table', 'timm', 'matplotlib'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b""), done.stderr


def test_encoder_flags_need_something_to_embed(refused):
    np.savez("t.npz", **blobs())
    assert "no images or text" in refused("audit t.npz -o out --size 28")
