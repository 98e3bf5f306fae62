"""`embed`: images and text become the features of a frozen pretrained encoder."""

from functools import partial
from typing import Any

from lnltk.features.chunks import Chunks
from lnltk.features.embedding import embed_dataset
from lnltk.features.torchrun import in_first_process
from lnltk.features.views import second_embedding, wants_second_encoder, with_views
from lnltk.files import PathLike, check_output
from lnltk.public import public
from lnltk.stages.ingest import Data, open_dataset
from lnltk.stages.inspect import describe_dataset


@public
def embed(
    data: Data,
    out: PathLike,
    *,
    encoder: str | None = None,
    text_encoder: str | None = None,
    size: int | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Replace a dataset's images and texts with the features of a frozen pretrained encoder.

    A table's other features stay, and texts get the further views that an audit gives them. The
    encoder is downloaded on first use, and an interrupted call goes on from where it stopped.

    Parameters
    ----------
    data : path, Dataset, DataFrame or dict of arrays
        A dataset artifact, or a source that can be read without options.
    out : path
        The dataset to write.
    encoder : str, optional
        A timm model for images, by default DINOv2-small. Without images, a sentence-transformers
        model for the text.
    text_encoder : str, optional
        The sentence-transformers model for text that is beside images.
    size : int, optional
        The side in pixels at which the encoder sees each image. By default 224, or 168 for small
        images.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    dict
        The number of rows and of `features`, and the encoders that were used.

    Examples
    --------
    >>> import lnltk
    >>> summary = lnltk.embed("photos", "features.h5", size=112)
    >>> summary["size"]
    112
    """

    def work() -> dict[str, Any]:
        check_output(out, data)
        chunks, raw = Chunks.beside(out, device), open_dataset(data, out)
        dataset = embed_dataset(raw, chunks, encoder=encoder, text_encoder=text_encoder, size=size)
        has_second = wants_second_encoder(dataset, encoder, text_encoder)
        second = partial(second_embedding, raw, chunks) if has_second else None
        dataset = with_views(raw, dataset, second)
        dataset.save(out)
        chunks.discard()
        return describe_dataset(dataset) | dataset.provenance.settings

    return in_first_process(work, device, for_all=True) or {}
