"""The split of `benchmarks.fine_tuning`, and what a user would try in place of lnltk."""

import copy
import math
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH, _TOKENS = 32, 128
_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def split(path: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to learn from, and the quarter that is kept out."""
    table = pd.read_csv(path)
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))]
    count = len(table) // 4
    return table.iloc[count:].reset_index(drop=True), table.iloc[:count].reset_index(drop=True)


def plain(train: pd.DataFrame, texts: pd.Series, seed: int) -> np.ndarray:
    """Two epochs of cross-entropy on the given labels, from a logistic regression's head."""
    from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

    torch.manual_seed(seed)
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    model.embeddings.requires_grad_(False)
    ids = tokenizer([*train["text"], *texts], truncation=True, max_length=_TOKENS)["input_ids"]

    def batches(rows: np.ndarray) -> list[np.ndarray]:
        rows = np.array(sorted(rows, key=lambda row: len(ids[row])))
        return np.array_split(rows, math.ceil(len(rows) / _BATCH))

    def embed(network: torch.nn.Module, rows: np.ndarray) -> torch.Tensor:
        batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=_BFLOAT16):
            states = network(**batch).last_hidden_state.float()
        return 20 * functional.normalize((states * batch["attention_mask"][..., None]).sum(1))

    @torch.no_grad()
    def embed_all(rows: np.ndarray) -> torch.Tensor:
        groups, quick = batches(rows), copy.deepcopy(model).bfloat16() if _BFLOAT16 else model
        return torch.cat([embed(quick, each) for each in groups])[np.concatenate(groups).argsort()]

    classes, labels = np.unique(train["label"], return_inverse=True)
    rows, rng = np.arange(len(train)), np.random.default_rng(seed)
    probe = LogisticRegression(C=0.01, max_iter=300).fit(embed_all(rows), labels)
    head = torch.nn.Linear(model.config.hidden_size, len(classes))
    for own, fitted in ((head.weight, probe.coef_), (head.bias, probe.intercept_)):
        own.data.zero_()[-len(fitted) :] = torch.tensor(fitted)  # two classes have one row

    trained = [each for each in (*model.parameters(), *head.parameters()) if each.requires_grad]
    optimiser = torch.optim.AdamW(trained, 1e-4, fused=True)
    steps = 2 * len(batches(rows))
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    for _ in range(2):
        groups = batches(rng.permutation(rows))
        for batch in (groups[at] for at in rng.permutation(len(groups))):
            logits = head(embed(model, batch))
            functional.cross_entropy(logits, torch.tensor(labels[batch])).backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    return classes[head(embed_all(np.arange(len(train), len(ids)))).argmax(1).numpy()]


def setfit(train: pd.DataFrame, texts: pd.Series, seed: int) -> np.ndarray:
    """SetFit on the true classes of 100 random rows, for one epoch of 1,000 pairs."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    checked = train.sample(100, random_state=seed)
    classes, labels = np.unique(checked["true"], return_inverse=True)
    model = SetFitModel.from_pretrained(ENCODER)
    model.model_body.max_seq_length = _TOKENS
    rows = Dataset.from_dict({"text": checked["text"].tolist(), "label": labels.tolist()})
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"report_to": "none", "save_strategy": "no", "show_progress_bar": False}
        arguments = TrainingArguments(folder, num_iterations=5, seed=seed, **quiet)
        with torch.autocast("cpu", torch.bfloat16, enabled=_BFLOAT16, cache_enabled=False):
            Trainer(model, arguments, train_dataset=rows).train()
            return classes[np.asarray(model.predict(texts.tolist()))]
