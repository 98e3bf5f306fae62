"""The architectures. Each is a body that gives an embedding, and a linear head."""

import math

from torch import nn

from lnltk.errors import InputError
from lnltk.hub_names import HF_HUB, TIMM, is_hub_name, is_text_model
from lnltk.models.convolutional import cifar_resnet34, preact_resnet18, resnet32, small_cnn
from lnltk.models.fastnet import FastNet
from lnltk.models.network import Network
from lnltk.models.own import own_network, permitted_factory
from lnltk.models.pretrained import PretrainedBody
from lnltk.models.text_backbones import text_backbone
from lnltk.progress import log
from lnltk.settings import Settings
from lnltk.wording import flag

CONVOLUTIONAL = {
    "cnn": small_cnn,
    "preact-resnet18": preact_resnet18,
    "resnet32": resnet32,
    "cifar-resnet34": cifar_resnet34,
}
BUILT_IN = ("linear", "mlp", "fastnet", *CONVOLUTIONAL)
_FOR_HUB_NAMES = {"backbone_lr_factor", "frozen_share", "probe_rows", "batch_statistics"}


def build_network(
    settings: Settings, shape: tuple[int, ...], class_count: int, *, pretrained: bool = False
) -> Network:
    """`shape` is one row's: (D,) for features, (H, W, C) for images."""
    check_architecture(settings, is_images=len(shape) > 1)
    if path := factory_path(settings.arch):
        network = own_network(path, shape, class_count, settings.dropout)
    elif is_hub_name(settings.arch):
        body, width = _body(settings, shape, pretrained)
        body = PretrainedBody(body, width, settings)
        network = Network(body, width, class_count, settings.dropout)
    else:
        dropout = 0 if settings.arch == "linear" else settings.dropout
        network = Network(*_body(settings, shape, pretrained), class_count, dropout)
    network.mirrors = settings.mirror_predictions and len(shape) > 1
    return network


def factory_path(arch: str) -> str | None:
    """As `module:factory`; None if it is no user's network."""
    return None if arch in BUILT_IN or is_hub_name(arch) else permitted_factory(arch)


def is_timm(arch: str) -> bool:
    return arch not in BUILT_IN and not is_text_model(arch) and factory_path(arch) is None


def _body(settings: Settings, shape: tuple[int, ...], pretrained: bool) -> tuple[nn.Module, int]:
    body: nn.Module
    if settings.arch == "linear":
        body, width = nn.Flatten(), math.prod(shape)
    elif settings.arch == "mlp":
        width = settings.hidden
        body = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU())
    elif settings.arch == "fastnet":
        body, width = FastNet(shape[2], settings.widths), settings.widths[-1]
    elif settings.arch in CONVOLUTIONAL:
        body, width = CONVOLUTIONAL[settings.arch](shape[2])
    elif is_text_model(settings.arch):
        body, width = text_backbone(settings.arch)
    else:
        from lnltk.models.timm_backbones import timm_backbone

        body, width = timm_backbone(settings.arch, shape, pretrained)
    return body, width


def check_architecture(settings: Settings, is_images: bool) -> None:
    is_declined = "pretrained" in settings.model_fields_set and not settings.pretrained
    if is_declined and is_hub_name(settings.arch) and TIMM not in settings.arch:
        raise InputError(f"{settings.arch} comes only with its pretrained weights.")
    if is_text_model(settings.arch):
        return
    if is_timm(settings.arch):
        import timm

        is_on_hub = is_hub_name(settings.arch) and settings.arch.startswith(HF_HUB)
        if not is_on_hub and not timm.is_model(settings.arch.removeprefix(TIMM)):
            raise InputError(
                f"Unknown architecture {settings.arch!r}. Choose from {', '.join(BUILT_IN)}, "
                "a timm model's name, a pretrained model's owner/name, or module:factory."
            )
    elif settings.pretrained:
        raise InputError(
            f"{settings.arch} has no pretrained weights. Give {flag('arch')} a timm name."
        )
    if not is_images and settings.arch not in ("linear", "mlp") and not factory_path(settings.arch):
        raise InputError(
            f"{settings.arch} needs images, and these are features. Use linear or mlp."
        )


def warn_of_unused_settings(settings: Settings) -> None:
    """They are not refused, since a grid may give one set of settings to several networks."""
    changed = settings.model_dump(include=_FOR_HUB_NAMES, exclude_defaults=True)
    if changed and not is_hub_name(settings.arch):
        log.warning(
            f"note: ignored {' and '.join(changed)}, which only a pretrained network with a hub "
            f"name uses, such as {flag('arch', 'timm/resnet18.a1_in1k')}."
        )
