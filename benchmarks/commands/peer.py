"""What a user would write for raw texts or photos: an encoder with its defaults, and cleanlab.

    python -m benchmarks.commands.peer SOURCE ENCODER [SIZE]

It is one side of a timed comparison, and imports nothing from lnltk.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.cleanlab_side import FILTERS, flag


def embed_texts(source: Path, encoder: str) -> tuple[np.ndarray, list[str]]:
    import pandas as pd
    from sentence_transformers import SentenceTransformer

    table = pd.read_csv(source, dtype=str, keep_default_na=False)
    table = table[table["label"] != ""]
    model = SentenceTransformer(encoder, device="cpu")
    return model.encode(table["text"].tolist()), table["label"].tolist()


def embed_photos(source: Path, encoder: str, size: str = "") -> tuple[np.ndarray, list[str]]:
    import timm
    import torch
    from torchvision.datasets import ImageFolder

    sized = {"img_size": int(size)} if size else {}
    model = timm.create_model(encoder, pretrained=True, num_classes=0, **sized).eval()
    config = timm.data.resolve_model_data_config(model)
    config |= {"input_size": (3, int(size), int(size))} if size else {}
    photos = ImageFolder(source, timm.data.create_transform(**config))
    with torch.inference_mode():
        parts = [model(images) for images, _ in torch.utils.data.DataLoader(photos, 32)]
    return torch.cat(parts).numpy(), photos.targets


def main(source: str, *encoder: str) -> None:
    embed = embed_photos if Path(source).is_dir() else embed_texts
    features, names = embed(Path(source), *encoder)
    features, labels = normalize(features), np.unique(names, return_inverse=True)[1]
    kept = ~flag(features, labels)[FILTERS[0]]
    LogisticRegression(max_iter=1000).fit(features[kept], labels[kept])


if __name__ == "__main__":
    main(*sys.argv[1:])
