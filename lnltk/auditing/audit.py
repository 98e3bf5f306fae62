"""`audit`: read a source, estimate each row's true class, and learn from a person's checks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Unpack

from numpy.typing import ArrayLike

from lnltk.auditing import folder as names
from lnltk.auditing.decisions.review_file import ReviewFile
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.earlier_splits import earlier_splits
from lnltk.auditing.folder import AuditFolder
from lnltk.auditing.reference.loaded import Reference
from lnltk.auditing.reference.reading import as_batch
from lnltk.auditing.request import Request
from lnltk.auditing.result import Audit
from lnltk.auditing.reviewed import ReviewedAudit, add_review, new_class_notes
from lnltk.auditing.rounds import DEFAULT_BATCH, check_batch
from lnltk.auditing.writing import write_audit, write_dataset
from lnltk.features.torchrun import shared_if_written
from lnltk.files import PathLike, derived_from
from lnltk.public import public
from lnltk.sources import SourceOptions
from lnltk.sources.findings import Findings
from lnltk.sources.keywords import SourceKeywords
from lnltk.sources.known_classes import as_source_with_model_classes
from lnltk.stages.ingest import Data

if TYPE_CHECKING:
    from pandas import DataFrame


class Classifier(Protocol):
    """Any that follows scikit-learn's conventions."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


@public
@shared_if_written
def audit(
    source: "Data | ArrayLike | None" = None,
    y: "ArrayLike | Sequence[Any] | None" = None,
    *,
    out: PathLike | None = None,
    reference: PathLike | Audit | None = None,
    groups: ArrayLike | None = None,
    estimator: Classifier | None = None,
    held_out: bool = False,
    review: "DataFrame | PathLike | None" = None,
    batch: int = DEFAULT_BATCH,
    val_fraction: float = 0.0,
    test_fraction: float = 0.0,
    encoder: str | None = None,
    text_encoder: str | None = None,
    size: int | None = None,
    fine_tune: bool | None = None,
    seed: int = 0,
    split_seed: int | None = None,
    device: str = "auto",
    **options: Unpack[SourceKeywords],
) -> Audit:
    """Find the training labels that are probably wrong, and say what they should be.

    Parameters
    ----------
    source : path, data frame, dataset, dict of arrays, array or list of texts
        Anything that `ingest` takes or, with the labels in `y`, just the rows.
    y : array-like, optional
        A label for each row: numbers, names or one-hot rows, with None, NaN or -1 for no label.
    out : path, optional
        A folder for the review file, the report, the model and the artifacts. The audit learns
        from the decisions that are already there. Without it, nothing is written.
    reference : path or Audit, optional
        An earlier audit of rows like these: its folder, or its result. `source` is then judged
        with that audit's rows and checks, and may be as small as one row. No model is trained.
    groups : array-like or str, optional
        A value for each row, or a column's name. Each row is judged without its own group.
    estimator : scikit-learn classifier, optional
        It is cross-validated as one more predictor.
    held_out : bool, default False
        Also judge the validation and test labels.
    review : data frame or path, optional
        Decisions to learn from, as in `Audit.review` or a review file.
    batch : int, default 25
        How many rows to draw for the next checks.
    val_fraction : float, default 0
        The fraction of the training rows to move to the validation split.
    test_fraction : float, default 0
        The fraction of the training rows to move to the test split.
    encoder : str, optional
        The timm model that embeds images. By default, DINOv2-small.
    text_encoder : str, optional
        The sentence-transformers model that embeds texts, or "none" for word features.
    size : int, optional
        The image encoder's input size, in pixels.
    fine_tune : bool, optional
        Also train the text or image encoder for the model, where that helps. By default no, unless
        the last audit into `out` did.
    seed : int, default 0
        Seeds every random draw.
    split_seed : int, optional
        Seeds the split into held-out rows, in place of `seed`.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    **options
        How to read the source, as for `ingest`: `label`, `id`, `probs` and so on.

    Returns
    -------
    Audit
        The findings. Its model is trained when something first needs it. Under torchrun with
        `out`, the other processes only help to embed, and get None.

    Examples
    --------
    >>> import lnltk
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[0] = 2
    >>> result = lnltk.audit(X, y)
    >>> bool(result.flagged[0]), int(result.suggested[0])
    (True, 0)
    """
    check_batch(batch)
    given = None if review is None else ReviewFile.read(review)
    if isinstance(groups, str):
        groups, options["group"] = None, groups
    earlier = None
    if isinstance(reference, Audit):
        earlier = Reference.of_result(reference._audit)
    elif reference is not None:
        earlier = Reference.of_folder(reference, out)
    if earlier is None:
        source, stated = as_source_with_model_classes(source, y, options)
    else:
        source, stated = as_batch(source, y, options, earlier)
    named = {"encoder": encoder, "text_encoder": text_encoder, "size": size}
    request = Request(
        source, SourceOptions(**stated), earlier, named, held_out, estimator, batch, seed, device
    )

    if out is None:
        raw = request.read(val_fraction, test_fraction, split_seed, groups)
        encoders = request.encoders(raw, fine_tune)
        embedded = request.embed(raw, encoders, None, None) if encoders else raw
        unchecked = request.judge(raw, embedded, encoders)
        store = DecisionStore.start(unchecked.rows.source, follows_rows=False)
        if given:
            Findings("", add_review(store, given) + new_class_notes(store)).log_notes()
        return Audit(ReviewedAudit.of(unchecked, store))

    with (
        derived_from(earlier and earlier.sources),
        AuditFolder.open(out, source, *request.options.files) as folder,
    ):
        drawn_by = seed if split_seed is None else split_seed
        splits = earlier_splits(folder, val_fraction, test_fraction, drawn_by)
        embedded = raw = request.read(val_fraction, test_fraction, split_seed, groups, splits)
        folder.protect(*raw.linked_files)
        encoders = request.encoders(raw, fine_tune, folder.fine_tunes)
        with folder.drafting(encoders) as draft:
            write_dataset(raw, draft / names.DATA)
            if encoders:
                kept, path = folder.earlier_embedding(encoders), folder.path / names.FEATURES
                embedded = request.embed(raw, encoders, kept, path)
                # Written now, so that it outlasts a failure later on.
                write_dataset(embedded, draft / names.FEATURES)
            return Audit(write_audit(request.judge(raw, embedded, encoders), folder, draft, given))
