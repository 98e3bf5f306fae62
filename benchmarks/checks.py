"""The review loop through the Python API, with the true labels as the person who answers.

It reports how many labels end up right and how well their noise rate is measured, also for a person
whose answers are sometimes wrong. Beside that are cleanlab's ranking and evenly drawn rows.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from scipy.stats import binom, binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import lnltk
from benchmarks.common import Table, flipped
from benchmarks.reviewing import BATCH, BATCHES, review
from benchmarks.scorecard.cases import Case, machine_labelled, source
from benchmarks.scorecard.measures import mean


def careless_review(
    result: lnltk.Audit, case: Case, slips: float, rng: np.random.Generator
) -> tuple[lnltk.Audit, lnltk.Audit]:
    """The result after the last batch, and after any rows have been asked again."""

    def answer(row: int) -> str:
        return case.dataset.classes[flipped(case.truth, slips, rng)[row]]

    first = last = review(result, answer)[-1]
    while last.ask_again:
        last = last.learn({row: answer(row) for row in last.ask_again})
    return first, last


def labels_right(result: lnltk.Audit, case: Case) -> float:
    """The percent of right labels once the flags are accepted."""
    labels = case.dataset.train_annotation.labels()
    return 100 * np.mean(np.where(result.flagged, result.probs.argmax(1), labels) == case.truth)


def measurement(result: lnltk.Audit, rate: float) -> dict[str, float]:
    measured = result.noise_rate
    error, low, high = measured.estimate - rate, measured.low, measured.high
    figures = {"width": high - low, "covered": low <= rate <= high, "error": abs(error)}
    return {key: 100 * each for key, each in (figures | {"bias": error}).items()}


def even_width(rate: float, draws: int) -> float:
    """The expected width of Wilson's interval, in percent."""
    counts = range(draws + 1)
    widths = [np.ptp(binomtest(k, draws).proportion_ci(method="wilson")) for k in counts]
    return 100 * float(binom.pmf(counts, draws, rate) @ widths)


def figures(path: Path, case: Case, seed: int, slips: float) -> dict[str, float]:
    rate = float(np.mean(case.dataset.train_annotation.labels() != case.truth))
    result, rng = lnltk.audit(path, seed=seed, batch=BATCH), np.random.default_rng(seed)
    careful, careless = review(result, case.true_class), careless_review(result, case, slips, rng)
    stages = {
        "25": careful[1],
        "100": careful[-1],
        "slips": careless[-2],
        "asked again": careless[-1],
    }
    found = {f"right {at}": labels_right(each, case) for at, each in enumerate(careful)}
    for stage, each in stages.items():
        found[f"{stage}: right"] = labels_right(each, case)
        found |= {f"{stage}: {key}": value for key, value in measurement(each, rate).items()}
    return found | {f"{draws}: even width": even_width(rate, draws) for draws in (25, 100)}


def by_cleanlab(
    features: np.ndarray, labels: np.ndarray, truth: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The percent of right labels once the first so many of its ranking are fixed."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LogisticRegression(max_iter=1000)
    probs = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
    is_wrong = (labels != truth)[np.argsort(get_label_quality_scores(labels, probs))]
    return 100 * (1 - (is_wrong.sum() - np.r_[0, is_wrong.cumsum()][counts]) / len(labels))


def plot(curves: dict[str, tuple[np.ndarray, np.ndarray]], counts: np.ndarray, out: Path) -> None:
    from matplotlib.figure import Figure

    by_lead = sorted(curves, key=lambda name: curves[name][0][-1] - curves[name][1][-1])
    shown = {f"mean of {len(curves)} sets": tuple(np.mean(list(curves.values()), axis=0))}
    shown[f"best: {by_lead[-1]}"], shown[f"worst: {by_lead[0]}"] = (
        curves[by_lead[-1]],
        curves[by_lead[0]],
    )
    figure = Figure(figsize=(9, 2.8), dpi=130, layout="constrained")
    for axes, (name, (ours, theirs)) in zip(
        figure.subplots(1, len(shown)), shown.items(), strict=True
    ):
        axes.plot(counts, ours, "o-", color="#1a5fb4", label="lnltk, flags accepted")
        axes.plot(counts, theirs, "s--", color="#b4400f", label="cleanlab's ranking, fixed")
        axes.set(title=name, xlabel="rows checked", xticks=counts[:: len(counts) // 5 or 1])
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("labels right (%)")
    figure.axes[0].legend(frameon=False, loc="upper left", fontsize=8)
    figure.savefig(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        help="NAME.csv with id, text, label and true; or .npz with x_train, y_train and true_train",
    )
    parser.add_argument("--cache", type=Path, help="keep embedded texts here")
    parser.add_argument("--seeds", type=int, default=10, help="how many audits of each")
    parser.add_argument("--slips", type=float, default=0.1, help="the share of wrong answers")
    parser.add_argument("--plot", type=Path, help="draw the mean, the best set and the worst")
    flags = parser.parse_args()
    logging.disable(logging.WARNING)
    table, curves, counts, runs = Table(), {}, BATCH * np.arange(BATCHES + 1), []
    with tempfile.TemporaryDirectory() as scratch:
        for path in (each for each in flags.files if len(each.suffixes) == 1):
            is_raw = path.suffix == ".csv"
            case = machine_labelled(path, flags.cache or Path(scratch)) if is_raw else source(path)
            case.dataset.save(saved := Path(scratch, "data.h5"))
            runs.append([figures(saved, case, seed, flags.slips) for seed in range(flags.seeds)])
            found, labels = mean(runs[-1]), case.dataset.train_annotation.labels()
            theirs = by_cleanlab(case.dataset.features, labels, case.truth, counts)
            curves[path.stem] = (
                np.array([found[f"right {at}"] for at in range(len(counts))]),
                theirs,
            )
            shown = ("100: right", "asked again: right", "100: width", "100: even width")
            compared = {"Data": path.stem, "As given": theirs[0], "cleanlab": theirs[-1]}
            table.add(compared | {key: found[key] for key in shown})
    table.add_mean()
    by_seed = np.mean([[each["100: right"] for each in own] for own in runs], axis=0)
    print("\nRight after 100 checks, by seed:", *by_seed.round(2))
    for key, value in mean(each for own in runs for each in own).items():
        print(f"{key}: {value:.2f}")
    if flags.plot:
        plot(curves, counts, flags.plot)


if __name__ == "__main__":
    main()
