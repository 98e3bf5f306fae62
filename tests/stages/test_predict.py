import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lnltk.errors import InputError
from lnltk.stages.ingest import ingest
from lnltk.stages.predict import predict
from lnltk.stages.train import train

QUICK = {"method": "ce", "settings": {"epochs": 10, "batch_size": 16}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of a table whose label is whether `size` is over 1,000."""
    folder, rng = tmp_path_factory.mktemp("table"), np.random.default_rng(0)
    is_big = rng.random(200) < 0.5
    frame = pd.DataFrame(
        {
            "key": [f"{row:04}" for row in range(200)],
            "size": 500 + 1000 * is_big + rng.normal(0, 50, 200),
            "city": rng.choice(["Oslo", "Rome"], 200),
            "label": np.where(is_big, "big", "007"),
        }
    )
    frame.to_csv(folder / "t.csv", index=False)
    ingest(folder / "t.csv", folder / "t.h5", id="key", test_fraction=0.2)
    train(folder / "t.h5", folder / "m.h5", **QUICK)
    return folder


def test_a_new_table_in_another_style(lnltk, folder, tmp_path):
    (tmp_path / "new.csv").write_text("CITY;extra;Size;key\nLima;?;1.510,5;01\nRome;?;480;02\n")
    lnltk("predict", folder / "m.h5", "new.csv", "-o", "p.csv")
    predictions = pd.read_csv("p.csv", dtype={"id": str, "label": str})
    assert list(predictions) == ["id", "label", "probability", "off_topic_score"]
    assert predictions[["id", "label"]].values.tolist() == [["01", "big"], ["02", "007"]]
    assert predictions["probability"].between(0.5, 1).all()


def test_raw_rows_and_their_artifact_agree(folder):
    raw, stored = (predict(folder / "m.h5", folder / name) for name in ("t.csv", "t.h5"))
    pd.testing.assert_frame_equal(raw, stored)
    one = predict(folder / "m.h5", pd.DataFrame({"size": [1490], "city": [None]}), all_classes=True)
    assert one[["id", "label"]].values.tolist() == [["0", "big"]]
    assert one["probability_007"][0] + one["probability_big"][0] == pytest.approx(1)


def test_what_does_not_fit_the_model_is_refused(lnltk, refused, folder, tmp_path):
    (tmp_path / "new.csv").write_text("a,b\n1,2\n")
    assert "needs the columns size, city" in refused(
        "predict", folder / "m.h5", "new.csv", "-o", "p.csv"
    )
    # Ingested on its own, the table is scaled by other rows.
    lnltk("ingest", folder / "t.csv", "-o", "other.h5")
    assert "made otherwise" in refused("predict", folder / "m.h5", "other.h5", "-o", "p.csv")
    with pytest.raises(InputError, match="trained on a table"):
        predict(folder / "m.h5", np.zeros((2, 3)))


def test_arrays(tmp_path):
    x = np.repeat(np.eye(2), 30, axis=0)
    train({"x_train": x, "y_train": x.argmax(axis=1)}, tmp_path / "m.h5", **QUICK)
    np.savez(tmp_path / "new.npz", x_test=np.eye(2))
    for source in (np.eye(2), tmp_path / "new.npz", pd.DataFrame(np.eye(2))):
        assert predict(tmp_path / "m.h5", source)["label"].tolist() == ["0", "1"]
    with pytest.raises(InputError, match="3 features, but the model takes 2"):
        predict(tmp_path / "m.h5", np.eye(3))


def test_new_images_are_turned_upright(tmp_path):
    pixels = np.zeros((40, 8, 8), np.uint8)
    pixels[:20, :4], pixels[20:, :, :4] = 255, 255
    arrays = {"x_train": pixels, "y_train": np.repeat(["top", "left"], 20)}
    settings = QUICK["settings"] | {"arch": "linear"}
    train(arrays, tmp_path / "m.h5", method="ce", settings=settings)
    (tmp_path / "new").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6  # the left side is the top
    Image.fromarray(pixels[-1]).save(tmp_path / "new" / "plain.png")
    Image.fromarray(pixels[-1]).save(tmp_path / "new" / "turned.png", exif=exif)
    predictions = predict(tmp_path / "m.h5", tmp_path / "new")
    assert predictions[["id", "label"]].values.tolist() == [
        ["plain.png", "left"],
        ["turned.png", "top"],
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, ""),
        ({"size": None}, "column 'size' is all blank"),
        ({"size": lambda rows: rows["size"] * 1000}, "column 'size' is on another scale"),
        ({"size": lambda rows: rows["size"] / 1000}, "column 'size' is on another scale"),
        ({"city": "Lima"}, "column 'city' holds mostly values that are new"),
    ],
)
def test_input_that_is_unlike_the_training_rows_is_reported(folder, caplog, change, said):
    predict(folder / "m.h5", pd.read_csv(folder / "t.csv").assign(**change))
    assert said in caplog.text
    assert ("Unlike" in caplog.text) == bool(said)


def test_series_and_packed_cells_are_predicted_as_they_were_trained(tmp_path, caplog):
    labels = np.arange(60) % 2
    x = np.random.default_rng(0).normal(size=(60, 4, 4)) + 3 * labels[:, None, None]
    packed = pd.DataFrame({"x": [" ".join(map(str, row.ravel())) for row in x], "label": labels})
    for source, rows in ((packed, packed[:4]), ({"x_train": x, "y_train": labels}, abs(x[:4]))):
        train(source, tmp_path / "m.h5", **QUICK)
        assert predict(tmp_path / "m.h5", rows)["label"].tolist() == [*"0101"]
    assert "Unlike" not in caplog.text
    predict(tmp_path / "m.h5", x * 255)
    assert "another scale" in caplog.text
