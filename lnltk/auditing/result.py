"""What `audit` returns."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lnltk.artifacts import Checkpoint
from lnltk.auditing.decisions.answers import read_answers, swept
from lnltk.auditing.decisions.decision import Action
from lnltk.auditing.decisions.replies import with_replies
from lnltk.auditing.decisions.review_file import ReviewFile
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.verdict import Verdict
from lnltk.auditing.folder import AuditFolder
from lnltk.auditing.report.render import render_for_notebook
from lnltk.auditing.reviewed import ReviewedAudit, add_review, new_class_notes
from lnltk.auditing.writing import write_audit
from lnltk.errors import InputError
from lnltk.files import PathLike, derived_from
from lnltk.public import public
from lnltk.sources.findings import Findings
from lnltk.sources.keywords import NewRowKeywords
from lnltk.stages.ingest import Data, describe_columns

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from lnltk.posterior.checks.estimates import Interval


class Audit:
    """An audit's findings, after the decisions so far.

    Arrays run over the N training rows, in the source's order. Labels have the type that they had
    in the source. A result never changes: `learn` and `sweep` return a new one.

    Examples
    --------
    >>> result = lnltk.audit(X, y)
    >>> result = result.learn({row: ask_someone(X[row]) for row in result.next_rows})
    >>> LogisticRegression().fit(X, y, sample_weight=result.sample_weight)
    """

    def __init__(self, audit: ReviewedAudit) -> None:
        self._audit, self._unchecked, self._training = audit, audit.unchecked, audit.training

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """(N,) whether accepting the row's suggestion is likelier to help than to harm."""
        return self._training.flagged.copy()

    @property
    def p_wrong(self) -> NDArray[np.float64]:
        """(N,) the probability that the row's label is wrong; NaN where it has none."""
        return self._training.p_wrong.copy()

    @property
    def suggested(self) -> NDArray[Any]:
        """(N,) the row's likeliest label."""
        names = self._training.suggestions.names[self._training.suggested]
        return np.array([self._value(name) for name in names.tolist()])

    @property
    def classes(self) -> NDArray[Any]:
        """(K,) the classes or tags, in the order of the columns of `probs`."""
        return np.array([self._value(name) for name in self._training.dataset.classes])

    @property
    def probs(self) -> NDArray[np.float32]:
        """(N, K) the posterior probability of each true class, or of each tag by itself."""
        return self._training.details.probs.copy()

    @property
    def transition_matrix(self) -> NDArray[np.float64]:
        """(K, K) the probability of each given label (column) for each true class (row).

        Multi-label data has a 2 x 2 matrix for each tag, so its shape is (K, 2, 2).
        """
        return self._training.transition_matrix().astype(np.float64)

    @property
    def sample_weight(self) -> NDArray[np.float64]:
        """(N,) weights for training another model on the given labels.

        Each is the probability that the label is right. It is 0 for blank, dropped and off-topic
        rows, and 1 for the others if the labels cannot be judged.
        """
        training, decisions = self._training, self._audit.store.state.decisions
        dropped = [row for row, each in decisions.items() if each.action is Action.DROP]
        is_out = np.isnan(training.p_wrong) | training.off_topic
        is_out |= np.isin(training.dataset.train_rows, dropped)
        is_judged = training.trustworthy | training.checked
        return np.where(is_out, 0.0, np.where(is_judged, 1 - training.p_wrong, 1.0))

    @property
    def next_rows(self) -> list[int]:
        """The positions in the source of the drawn rows that are to be checked next, in turn."""
        return list(self._audit.store.state.pending)

    @property
    def noise_rate(self) -> "Interval | None":
        """The share of wrong labels: its `estimate`, and the `low` and `high` of a 95% interval.

        It is None until a drawn row has been checked. Unlike `summary`, it trains no model.
        """
        return measured.noise_rate if (measured := self._training.measured) else None

    @property
    def ask_again(self) -> list[int]:
        """The positions in the source of a few checked rows whose answer may have been a slip.

        Give `learn` a second answer for each, whether it is the same or not.
        """
        return [row for each in self._audit.assessments for row in each.to_ask_again.tolist()]

    @property
    def summary(self) -> dict[str, Any]:
        """The figures of `summary.json`. Checks and held-out rows make it train models."""
        return self._audit.summary

    @property
    def verdict(self) -> Verdict:
        """The findings in plain words: its `headline`, its `details` and its `outcome`."""
        return self._audit.verdict

    @property
    def columns(self) -> dict[str, str]:
        """The role of each of a table's columns."""
        columns: dict[str, str] = describe_columns(self._training.dataset).get("columns", {})
        return columns

    @property
    def annotators(self) -> dict[str, float]:
        """Each annotator's estimated share of right votes."""
        quality = self._training.details.annotator_quality.tolist()
        return dict(zip(self._training.annotation.annotator_names, quality, strict=False))

    @property
    def model(self) -> Checkpoint | None:
        """A network that is trained on `probs` when first asked for; None without features."""
        return self._audit.model

    @property
    def model_accuracy(self) -> tuple[float, float, float] | None:
        """The model's accuracy on new rows, and the ends of its 95% interval; None without checks.

        `summary` has it by class too. The given labels' accuracy is 1 - `estimated_noise_rate`.
        """
        accuracy = self._audit.accuracy
        return astuple(accuracy.overall) if accuracy else None

    @cached_property
    def review(self) -> "DataFrame":
        """The review file's columns, most suspect first, and indexed like the source's rows.

        Fill in `decision` or `new_label`, and then call `learn`, or give it to `apply`.
        """
        import pandas as pd

        table, own = self._audit.table, self._unchecked.index
        index = table.ranking.rows if own is None else own[table.ranking.rows]
        review = pd.DataFrame(table.columns(np.arange(len(index))), index=index)
        review = review.rename_axis(index=[None] * review.index.nlevels)
        for name in ("label", "suggested"):
            review[name] = self._typed(review[name])
        # These take a number or a truth value as well as a text.
        review = review.astype({"new_label": object, "sweep": object})
        review["next"] = review["next"].astype("Int64").replace(0, pd.NA).array
        review.attrs["lnltk"] = self._unchecked.record.to_record(None)
        return review

    @public
    def learn(self, review: "DataFrame | Mapping[int, Any] | PathLike | None" = None) -> "Audit":
        """Learn from more decisions. The rows are not judged again, and nothing is written.

        Parameters
        ----------
        review : dict, data frame or path, optional
            The true class of each checked row, by its position in the source; or a review that
            has been filled in, of which absent rows keep their decisions. Without it, `review`.

        Returns
        -------
        Audit
            What a second audit with these decisions would give.

        Examples
        --------
        >>> result = result.learn({row: ask_someone(frame.iloc[row]) for row in result.next_rows})
        """
        is_answers = isinstance(review, Mapping)
        store = self._present_store(None if is_answers else review)
        if isinstance(review, Mapping):
            rows = self._listed(np.fromiter(review, np.int64), "review")
            values = dict(zip(rows, review.values(), strict=True))
            answers = read_answers(values, self._audit.store, self._unchecked.class_values)
            store.decide(with_replies(answers, self._audit.store.state, self.ask_again))
        Findings("", new_class_notes(store)).log_notes()
        return Audit(ReviewedAudit.of(self._unchecked, store))

    @public
    def sweep(
        self, rows: ArrayLike, decision: Literal["accept", "keep", "drop"] = "accept"
    ) -> "Audit":
        """Decide many rows without looking at each. `apply` acts on a sweep, but it is no check.

        Parameters
        ----------
        rows : array-like
            A boolean mask over the training rows, or positions in the source. Rows that a person
            has already decided are left as they are.
        decision : "accept", "keep" or "drop", default "accept"
            "accept" takes each row's suggestion, where it has one.

        Returns
        -------
        Audit
            The same findings, with these decisions in its `review`.

        Examples
        --------
        >>> result = result.sweep(result.p_wrong > 0.9)
        >>> corrected = lnltk.apply(frame, result.review)
        """
        if decision not in ("accept", "keep", "drop"):
            raise InputError(f"decision= takes 'accept', 'keep' or 'drop', not {decision!r}.")
        chosen, training = np.asarray(rows), self._training.dataset.train_rows
        if chosen.dtype == bool and chosen.shape != training.shape:
            raise InputError(f"rows= is shaped {chosen.shape}, but needs {len(training):,} values.")
        chosen = training[chosen] if chosen.dtype == bool else chosen.astype(np.int64)
        store, ranking = self._present_store(None), self._audit.table.ranking
        offers = {row: ranking.offers[ranking.places[row]] for row in self._listed(chosen, "rows")}
        store.decide(swept(offers, Action(decision), store))
        return Audit(ReviewedAudit.of(self._unchecked, store))

    @public
    def save(self, out: PathLike) -> "Audit":
        """Write the folder that `audit(..., out=out)` writes, with a model that knows the checks.

        Parameters
        ----------
        out : path
            The folder. Decisions that are already there are kept, and learnt from too. Where this
            result has checked the same row, its answer stands, with a note.

        Returns
        -------
        Audit
            The result as it was written.

        Examples
        --------
        >>> result.learn(answers).save("audit")
        """
        unchecked, record = self._unchecked, self._unchecked.record
        review = replace(ReviewFile.read(self.review), name="the result's review")
        with (
            derived_from(unchecked.sources),
            AuditFolder.open(
                out, record.path, record.options.votes, record.options.probs
            ) as folder,
            folder.drafting(unchecked.encoders) as draft,
        ):
            folder.decisions.start_from(self._audit.store)
            return Audit(write_audit(unchecked, folder, draft, review))

    @public
    def predict(
        self,
        rows: "Data | ArrayLike",
        out: PathLike | None = None,
        *,
        all_classes: bool = False,
        device: str = "auto",
        **options: Unpack[NewRowKeywords],
    ) -> "DataFrame":
        """Label new rows with this audit's model.

        Parameters
        ----------
        rows : path, data frame, array or list of texts
            Raw rows, like those that were audited.
        out : path, optional
            Also write the predictions here, as .csv or .parquet.
        all_classes : bool, default False
            Add a column `probability_CLASS` for each class.
        device : str, default "auto"
            "auto", "cpu", "cuda", "cuda:N" or "mps".
        **options
            How to read the rows, as for `lnltk.predict`.

        Returns
        -------
        DataFrame
            `id`, `label` and `probability` for each row.

        Examples
        --------
        >>> result.predict(new_frame)["label"]
        """
        from lnltk.stages.predict import predict

        if self._unchecked.is_batch:
            raise InputError("A batch's audit has no model. Predict with its reference's.")
        if (model := self.model) is None:
            raise InputError("This audit had no features, so it has no model to predict with.")
        plan = model.preprocessing.get("embedding", {})
        own = {key: plan.get(key) for key in ("encoder", "text_encoder")}
        keywords = {"all_classes": all_classes, "device": device, **own, **options}
        predictions = predict(model, rows, out, **keywords)
        return predictions.assign(label=self._typed(predictions["label"]))

    def __repr__(self) -> str:
        return "\n  - ".join([self.verdict.headline, *self.verdict.details])

    def _repr_html_(self) -> str:
        return render_for_notebook(self._audit)

    def _present_store(self, review: Any) -> DecisionStore:
        """A copy with the decisions in `review` or, without one, any typed into `self.review`."""
        store = self._audit.store.copy()
        if (review := vars(self).get("review") if review is None else review) is not None:
            Findings("", add_review(store, ReviewFile.read(review))).log_notes()
        return store

    def _listed(self, rows: np.ndarray, keyword: str) -> list[int]:
        audited = self._unchecked.rows
        listed = np.flatnonzero(~audited.is_held_out | audited.lists_held_out)
        if len(unlisted := np.setdiff1d(rows, listed)):
            raise InputError(f"{keyword}= names row {unlisted[0]}, which was not audited.")
        positions: list[int] = rows.tolist()
        return positions

    def _value(self, name: str) -> Any:
        return self._unchecked.class_values.get(name, name or None)

    def _typed(self, names: "Series") -> Any:
        import pandas as pd

        values = [self._value(name) for name in names.tolist()]
        # Beside a blank, whole numbers would otherwise turn into floats.
        return pd.Series(values, dtype=object if None in values else None).array
