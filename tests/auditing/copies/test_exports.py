"""Other tools' exports go through an audit, and come back in their own form."""

import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lnltk import InputError, apply, audit
from lnltk.artifacts import Kind, Split
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_source
from tests.reviews import corrected, decide
from tests.tables import read_text

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")

NAMES = ["night", "day", "never used"]
WORDS = {"billing": "refund invoice card charge", "login": "password account locked reset"}
CARD = """---
dataset_info:
  splits:
  - name: train
    num_bytes: 1
    num_examples: 24
  - name: test
    num_bytes: 1
    num_examples: 6
configs:
- config_name: default
  data_files:
  - split: train
    path: data/train-*
  - split: test
    path: data/test-*
---
"""


def sentence(number):
    topic = list(WORDS)[number % 2]
    words = np.random.default_rng(number).choice(WORDS[topic].split(), 5)
    return f"my {' '.join(words)} number{number}", topic


def photo(number):
    return Image.new("RGB", (8, 8), (200 * (number % 2), number, 0))


def hub_dataset(count=30):
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=NAMES))
    rows = {"image": list(map(photo, range(count))), "label": [n % 2 for n in range(count)]}
    return datasets.Dataset.from_dict(rows, features)


def decide_by_id(decisions):
    ids = read_text("audit/review.csv")["id"].tolist()
    decide({ids.index(str(key)): said for key, said in decisions.items()})


def test_shards_with_splits_names_and_images(lnltk, embedded, tmp_path):
    whole = hub_dataset()
    Path("repo/data").mkdir(parents=True)
    Path("repo/README.md").write_text(CARD)
    parts = {
        "train-00000-of-00002": range(12),
        "train-00001-of-00002": range(12, 24),
        "test-00000-of-00001": range(24, 30),
    }
    for name, rows in parts.items():
        whole.select(rows).to_parquet(f"repo/data/{name}.parquet")
    lnltk("audit repo -o audit --size 28")
    assert set(read_text("audit/review.csv")["label"]) == {"night", "day"}
    decide_by_id({0: "day", 13: "0", 14: "drop"})
    lnltk("apply repo audit/review.csv -o fixed")
    copy = datasets.load_dataset("fixed", cache_dir=str(tmp_path / "cache"))
    assert copy["train"].features == whole.features
    assert list(copy["train"]["label"]) == [1, *[1, 0] * 6, 0, *[1, 0] * 4, 1]
    assert [each.getpixel((0, 0))[1] for each in copy["train"]["image"]] == [
        *range(14),
        *range(15, 24),
    ]
    test = "data/test-00000-of-00001.parquet"
    assert Path("fixed", test).read_bytes() == Path("repo", test).read_bytes()
    lnltk(f"predict audit/model.h5 repo/{test} -o p.csv")
    assert len(read_text("p.csv")) == 6

    Path("repo/french").mkdir()
    whole.to_parquet("repo/french/train.parquet")
    assert (
        "several sets of Parquet files: data, french" in lnltk("audit repo -o other", status=2).err
    )


def test_a_dataset_in_memory(embedded):
    whole = hub_dataset().select(range(29, -1, -1))
    result = audit(whole, size=28)
    result.review.loc[0, "new_label"], result.review.loc[1, "decision"] = "night", "drop"
    copy = apply(whole, result.review)
    assert (copy.features, len(copy), list(copy["label"])[:2]) == (whole.features, 29, [0, 1])
    assert copy[1]["image"].getpixel((0, 0))[1] == 27

    texts, topics = zip(*map(sentence, range(20)), strict=True)
    train = datasets.Dataset.from_dict({"text": texts, "topic": topics}).class_encode_column(
        "topic"
    )
    test = train.map(lambda row: {"topic": -1}).select(range(4))
    splits = datasets.DatasetDict(train=train, test=test)
    dataset = read_source(splits, SourceOptions())
    assert dataset.splits.tolist() == [Split.TRAIN] * 20 + [Split.TEST] * 4
    assert (dataset.annotation.kinds[20:] == Kind.BLANK).all()
    assert corrected(splits, None, {3: "drop"}).num_rows == {"train": 19, "test": 4}


def task(number, *answers):
    def annotation(who, choices):
        result = {"from_name": "topic", "to_name": "text", "type": "choices"}
        said = [result | {"value": {"choices": choices}}] if choices else []
        return {"id": who, "completed_by": who, "was_cancelled": not choices, "result": said}

    annotations = [annotation(who, choices) for who, choices in enumerate(answers, 1)]
    data = {"text": sentence(number)[0]}
    return {
        "id": 100 + number,
        "data": data,
        "annotations": annotations,
        "predictions": [],
        "project": 3,
    }


def test_label_studio_json(lnltk):
    tasks = [task(n, [sentence(n)[1]]) for n in range(28)] + [task(28), task(29, None)]
    Path("t.json").write_text(json.dumps(tasks, indent=1))
    assert "Skipped 1 annotation" in lnltk("audit t.json -o audit --text-encoder none").err
    decide_by_id({100: "drop", 101: "billing", 128: "accept"})
    lnltk("apply t.json audit/review.csv -o fixed.json")
    tasks[1], answered = task(1, ["billing"]), task(28, ["billing"])["annotations"][0]["result"]
    tasks[28]["annotations"] = [{"result": answered, "was_cancelled": False, "ground_truth": True}]
    assert json.loads(Path("fixed.json").read_text()) == tasks[1:]


def test_several_label_studio_annotations_are_votes_and_stay():
    tasks = [task(n, [sentence(n)[1]], ["login"], [sentence(n)[1]]) for n in range(10)]
    Path("t.json").write_text(json.dumps(tasks))
    marks = read_source("t.json", SourceOptions()).annotation
    assert (marks.annotator_names, marks.matrix()[0].tolist()) == (("1", "2", "3"), [2, 1])
    corrected("t.json", "1.json", {0: "login"})
    *votes, verdict = json.loads(Path("1.json").read_text())[0]["annotations"]
    assert (votes, verdict["ground_truth"]) == (tasks[0]["annotations"], True)
    assert corrected("1.json", "2.json", {0: "login"})["relabelled"] == 0

    tasks[0]["annotations"] = [{"result": [{"type": "rectanglelabels", "value": {}}]}]
    Path("t.json").write_text(json.dumps(tasks[:1]))
    with pytest.raises(InputError, match="only rectanglelabels"):
        read_source("t.json", SourceOptions())


def test_label_studio_csv_with_uploaded_images(lnltk, refused, embedded):
    Path("server/media/upload/1").mkdir(parents=True)
    Path("export").mkdir()
    rows = []
    for n in range(24):
        photo(n).save(f"server/media/upload/1/a {n}.png")
        stamp = f"2024-03-04T09:{n:02}:00.1Z"
        rows.append([n, 1, NAMES[n % 2], stamp, n, f"/data/upload/1/a%20{n}.png", n / 7, stamp])
    columns = [
        "annotation_id",
        "annotator",
        "choice",
        "created_at",
        "id",
        "image",
        "lead_time",
        "updated_at",
    ]
    (frame := pd.DataFrame(rows, columns=columns)).to_csv("export/t.csv", index=False)
    assert "--root" in refused("audit export/t.csv -o audit")
    said = " ".join(lnltk("audit export/t.csv --root server -o audit --size 28").out.split())
    assert "created_at, id, lead_time, updated_at: the export's own bookkeeping" in said
    decide_by_id({0: "day"})
    lnltk("apply export/t.csv audit/review.csv -o fixed.csv")
    frame.loc[0, "choice"] = "day"
    pd.testing.assert_frame_equal(pd.read_csv("fixed.csv"), frame)

    pd.concat([frame, frame.assign(annotator=2)]).to_csv("export/t.csv", index=False)
    twice = read_source("export/t.csv", SourceOptions(root="server"))
    assert (len(twice.ids), twice.annotation.present_kinds()) == (24, {Kind.VOTES})


def test_doccano_gives_one_result_from_either_file(lnltk):
    rows = [
        {"id": n, "text": sentence(n)[0], "label": [sentence(n)[1]], "Comments": []}
        for n in range(30)
    ]
    rows[0]["label"], rows[1]["label"] = ["billing", "login"], []
    frame = pd.DataFrame(rows)
    frame.to_json("t.jsonl", orient="records", lines=True)
    frame.assign(label=frame["label"].map("#".join)).to_csv("t.csv", index=False)
    frame.to_csv("lists.csv", index=False)
    reviews = []
    for name, spelt in (("t.jsonl", '["login"]'), ("t.csv", ",login,"), ("lists.csv", "['login']")):
        said = " ".join(lnltk(f"audit {name} --id id -o audit --text-encoder none").out.split())
        assert "were read as candidates" in said.split(" - ")[1]
        assert "--multi-label" in said
        reviews.append(read_text("audit/review.csv")[["id", "label", "suggested", "p_wrong"]])
        decide_by_id({0: "login"})
        lnltk(f"apply {name} audit/review.csv -o fixed-{name}")
        assert spelt in Path(f"fixed-{name}").read_text().splitlines()[name.endswith("csv")]
        Path("audit/review.csv").unlink()
    assert reviews[0].equals(reviews[1]) and reviews[0].equals(reviews[2])


def test_a_table_of_ids_beside_folders_of_images(lnltk, refused, embedded):
    for folder, shift in (("train_images", 0), ("test_images", 100)):
        Path(folder).mkdir()
        for n in range(24):
            photo(n + shift).save(f"{folder}/{n}.png")
    frame = pd.DataFrame({"id": range(24), "label": [0, 1] * 12})
    frame.to_csv("train.csv", index=False)
    frame[["id"]][:3].to_csv("test.csv", index=False)
    assert (
        read_source("train.csv", SourceOptions()).images[3]
        == Path("train_images/3.png").read_bytes()
    )
    lnltk("audit train.csv --id id -o audit --size 28")
    decide_by_id({5: "drop"})
    lnltk("apply train.csv audit/review.csv -o fixed.csv")
    pd.testing.assert_frame_equal(pd.read_csv("fixed.csv"), frame.drop(5).reset_index(drop=True))
    lnltk("predict audit/model.h5 test.csv -o p.csv")
    assert read_text("p.csv")["id"].tolist() == [*"012"]
    assert "several folders" in refused("ingest fixed.csv -o d.h5")
    assert "annotations file" in refused("ingest . -o d.h5")
