"""The encoding of a table's columns."""

import numpy as np

from lnltk.artifacts import Dataset, Split
from lnltk.deploy.new_rows import read_new_rows
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import ingest, read_dataset


def test_held_out_rows_do_not_shape_the_encoding(mixed):
    before = read_dataset(mixed, SourceOptions(), test_fraction=0.3)
    mixed.loc[before.rows(Split.TEST), ["size", "city", "review"]] = [1e6, "Lima", "new words"]
    after = read_dataset(mixed, SourceOptions(), test_fraction=0.3)
    train = before.train_rows
    np.testing.assert_array_equal(after.features[train], before.features[train])


def test_the_stored_encoding_replays(mixed, tmp_path):
    ingest(mixed, tmp_path / "a.h5")
    dataset = Dataset.load(tmp_path / "a.h5")
    new = mixed.drop(columns="label").iloc[:5, ::-1].rename(columns=str.upper)
    replayed = read_new_rows(new, dataset.preprocessing, SourceOptions())
    np.testing.assert_array_equal(replayed.features, dataset.features[:5])
    assert replayed.texts[0][2].decode() == mixed["review"][2]

    odd = new[:1].assign(CITY="Lima", INCOME=np.nan, SIZE=1e300)
    features = read_new_rows(odd, dataset.preprocessing, SourceOptions()).features[0]
    assert features[:4].tolist() == [0, 0, 0, 0]  # no known city, and the median income
    assert np.abs(features).max() < 20


def test_heavy_tails_are_compressed_and_words_carry_their_meaning(mixed):
    income = read_dataset(mixed[["income", "label"]], SourceOptions()).features[:, 0]
    assert np.array_equal(income.argsort(), mixed["income"].argsort())
    assert income.max() < 10
    words = read_dataset(mixed[["review", "label"]], SourceOptions())
    similarity = words.features @ words.features.T - 2 * np.eye(120)
    labels = words.annotation.labels()
    assert (labels[similarity.argmax(axis=1)] == labels).all()
