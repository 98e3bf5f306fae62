"""The settings that every method shares. A method adds its own in a subclass."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lnltk.errors import InputError
from lnltk.hub_names import full_name, is_hub_name, is_text_model

Share = Annotated[float, Field(ge=0, le=1)]
Momentum = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
Scale = Annotated[float, Field(ge=1e-3, le=1e3)]
Weight = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Side = Annotated[int, Field(ge=1, le=2048)]

_WIDE_COLUMNS = 128
_VISION_TRANSFORMERS = ("vit", "deit", "beit", "eva", "swin", "dino", "clip", "siglip")


@dataclass(frozen=True)
class DataProfile:
    """All that a default may know about the data."""

    rows: int
    classes: int
    columns: int  # 0 for images
    has_candidates: bool
    has_tags: bool = False
    has_texts: bool = False

    @property
    def is_images(self) -> bool:
        return not self.columns

    @property
    def is_wide(self) -> bool:
        """Whether it has as many columns as an embedding, and more than most tables."""
        return self.columns >= _WIDE_COLUMNS


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    arch: str = "mlp"
    pretrained: bool = False
    # These four are for a network with a hub name.
    backbone_lr_factor: Positive = 1.0
    frozen_share: Share = 0.0  # of the backbone's weights, counted from its input
    probe_rows: Count = 2000  # for the linear probe that the head starts from
    batch_statistics: bool = False  # whether BatchNorm trains, and learns the new data's
    hidden: Annotated[int, Field(ge=1, le=65_536)] = 512
    widths: Annotated[tuple[Side, ...], Field(min_length=1, max_length=8)] = (32, 128, 256)
    dropout: Momentum = 0.0

    epochs: Size = 30
    warmup_epochs: Count = 0
    batch_size: Size = 128
    optimiser: Literal["sgd", "adam", "adamw", "radam", "muon"] = "sgd"
    lr: Positive = 0.05
    momentum: Momentum = 0.9
    weight_decay: Weight = 5e-4
    schedule: Literal["cosine", "linear", "steps", "constant"] = "cosine"
    lr_drops: tuple[Share, ...] = (0.5, 0.75)
    lr_drop_factor: Share = 0.1
    lr_warmup: Momentum = 0.0  # the share of the run in which the rate rises, step by step
    clip_norm: Weight = 0.0  # of all gradients together; 0 for no clipping
    select: Literal["last", "val_given", "val_approximated", "val_true"] = "last"

    augment: Literal["none", "weak", "strong"] = "weak"
    jitter: Weight = 0.0
    mirror: bool = False
    mirror_predictions: bool = False
    crop_padding: Share = 0.0625
    cutout: Share = 0.5
    image_size: Side | None = None
    resize_to: Side | None = None
    token_dropout: Annotated[float, Field(ge=0, le=1 / 3)] = 0.0
    max_tokens: Annotated[int, Field(ge=8, le=8192)] = 128

    temperature: Scale = 1.0
    guarded_detection: bool = True
    class_shares: Literal["estimated", "uniform"] = "estimated"
    balanced_sampling: bool = False

    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    compile: Literal["auto", "always", "never"] = "auto"

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Defaults that follow from the data and from the settings that the user has chosen."""
        if is_hub_name(arch := chosen.get("arch", "")):
            return fine_tuning_defaults(arch)
        if data.is_images:
            return _image_defaults(data.rows, chosen)
        batch_size = min(max(2 ** int(math.log2(max(data.rows / 16, 1))), 32), 256)
        steps = math.ceil(data.rows / batch_size)
        return {
            "batch_size": batch_size,
            # Small sets get more passes, since learning takes a number of steps.
            "epochs": min(max(round(3000 / steps), 15), 100),
            "optimiser": "adamw",
            # Adam moves every weight alike, so a step's effect grows with the number of columns.
            "lr": min(max(round(0.2 / data.columns, 4), 2e-4), 3e-3),
            "weight_decay": 0.05,
            "dropout": 0.3 if chosen.get("arch", "mlp") in ("linear", "mlp") else 0.0,
            "jitter": 0.3,
        }

    @classmethod
    def default_lengths(cls, data: DataProfile, chosen: Mapping[str, Any]) -> tuple[int, int]:
        """The epochs of the schedule, and of the warm-up of a method that has one."""
        known = Settings().model_dump() | Settings.defaults(data, chosen) | dict(chosen)
        epochs = known["epochs"]
        if is_hub_name(known["arch"]):
            warmup = 1  # it starts from a probe, which has learnt the classes already
        elif data.is_images:
            # However long the run, the classes are learnt by then and memorising begins.
            warmup = min(epochs // 5, max(data.classes, 10), 30)
        else:
            # Long enough to learn the classes; with many columns, memorising begins sooner.
            steps = min(6000 / data.columns, 150)
            warmup = min(round(steps / math.ceil(data.rows / known["batch_size"])), epochs // 4)
        return epochs, chosen.get("warmup_epochs", max(warmup, 1))

    @classmethod
    def resolve(cls, data: DataProfile, chosen: Mapping[str, Any]) -> Self:
        valid = cls.checked(chosen).model_dump(include=set(chosen))
        if "arch" in valid:
            valid["arch"] = full_name(
                valid["arch"],
                pretrained=valid.get("pretrained", True),
                only_images=data.is_images and not data.has_texts,
            )
        return cls.checked(cls.defaults(data, valid) | valid)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            problems = {str(each["loc"][0]): each for each in error.errors()}
            raise InputError(" ".join(cls._explain(*item) for item in problems.items())) from error

    @classmethod
    def _explain(cls, key: str, problem: Mapping[str, Any]) -> str:
        if key in cls.model_fields:
            return f"Setting {key}={problem['input']!r}: {problem['msg']}."
        if near := difflib.get_close_matches(key, cls.model_fields, n=1):
            return f"This method has no setting {key!r}. Did you mean {near[0]!r}?"
        return f"This method has no setting {key!r}. It has: {', '.join(cls.model_fields)}."

    def lr_factor(self, epoch: int) -> float:
        """The share of the learning rate that applies during `epoch`, counted from 1."""
        return self._decay((epoch - 1) / self.epochs)

    def step_factor(self, epoch: int, step: int, steps: int) -> float:
        """With a warm-up, the rate changes with each step. This is its ratio to the epoch's."""
        done = (epoch - 1 + (step + 0.5) / steps) / self.epochs
        return min(done / self.lr_warmup, 1) * self._decay(done) / (self.lr_factor(epoch) or 1)

    def _decay(self, done: float) -> float:
        if self.schedule == "cosine":
            return (1 + math.cos(math.pi * done)) / 2
        if self.schedule == "linear":
            return 1 - done
        if self.schedule == "steps":
            return self.lr_drop_factor ** sum(done >= drop for drop in self.lr_drops)
        return 1.0


def _image_defaults(rows: int, chosen: Mapping[str, Any]) -> dict[str, Any]:
    optimiser = chosen.get("optimiser", "muon" if chosen.get("arch") == "fastnet" else "sgd")
    if optimiser != "muon":
        return {"arch": "cnn", "batch_size": 128 if rows >= 4096 else 32}
    return {
        "arch": "cnn",
        "optimiser": optimiser,
        # Muon's steps cost the same at any batch size, and it does well with few of them.
        "batch_size": min(max(rows // 30, 32), 500),
        "lr": 0.12,
        "momentum": 0.85,
        "weight_decay": 0.008,
        "schedule": "linear",
    }


def fine_tuning_defaults(arch: str) -> dict[str, Any]:
    # Vision transformers forget what they knew at rates that suit convolutions and small texts.
    is_fragile = not is_text_model(arch) and any(
        each in arch.rpartition("/")[2].lower() for each in _VISION_TRANSFORMERS
    )
    return {
        "pretrained": True,
        "epochs": 4,
        "batch_size": 32,
        "optimiser": "adamw",
        "lr": 3e-4,
        "backbone_lr_factor": 0.05 if is_fragile else 1 / 3,
        "weight_decay": 0.01,
        "schedule": "linear",
        "lr_warmup": 0.1,
        "clip_norm": 1.0,
        "token_dropout": 0.05,
        "compile": "never",  # a few epochs do not repay it, and texts vary in length
    }
