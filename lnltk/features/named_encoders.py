"""A checkpoint names its encoders, and a file must not decide what is fetched or loaded."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from lnltk.artifacts import Tree
from lnltk.errors import InputError
from lnltk.features import encoders
from lnltk.sources.findings import printable
from lnltk.wording import flag

_OWN = (
    encoders.DEFAULT_IMAGE_ENCODER,
    encoders.DEFAULT_TEXT_ENCODER,
    encoders.SECOND_TEXT_ENCODER,
    encoders.MULTILINGUAL_ENCODER,
)


@contextmanager
def permitted(plan: Tree, named: Mapping[str, str | None], checkpoint: str) -> Iterator[None]:
    """Allow lnltk's defaults and what the user `named`. Others must be on this machine."""
    from huggingface_hub import constants

    planned = {key: plan[key] for key in named if plan[key]}
    if strays := [name for name in named.values() if name and name not in planned.values()]:
        raise InputError(
            f"{checkpoint} was not trained on the features of {strays[0]}. Leave it out."
        )
    unasked = {key: name for key, name in planned.items() if name not in (*_OWN, *named.values())}
    for key, name in unasked.items():
        if not _is_cached(name, is_for_text=key == "text_encoder"):
            raise InputError(
                f"{checkpoint} names the encoder {printable(name)}, which is not one of lnltk's "
                f"own. If you trust it, allow it with {printable(flag(key, name))}."
            )
    was_offline = constants.HF_HUB_OFFLINE
    constants.HF_HUB_OFFLINE = was_offline or bool(unasked)
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline


def _is_cached(name: str, is_for_text: bool) -> bool:
    from huggingface_hub import try_to_load_from_cache

    if is_for_text:
        repository = encoders.text_repository(name) or name
    else:
        import timm

        is_known = name in (*timm.list_pretrained(), *timm.list_models())
        config = timm.models.get_pretrained_cfg(name) if is_known else None
        repository = (config and config.hf_hub_id) or name.removeprefix("hf-hub:")
    files = ("model.safetensors", "pytorch_model.bin")
    with suppress(ValueError, OSError):  # no repository's name
        is_there = any(isinstance(try_to_load_from_cache(repository, each), str) for each in files)
        return is_there and not Path(name).exists()
    return False
