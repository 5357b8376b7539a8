"""`--error-rate`: a cut-off under which rows go unanswered, set on rows that are held out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from polytomy._checks import counted
from polytomy.cli.messages import say
from polytomy.estimators.abstention import confidence, confidence_cutoff
from polytomy.estimators.copies import find_originals
from polytomy.probability import make_folds
from polytomy.tables import TableModel, TrainingSet

_FOLDS = 5  # of which one is held out


def hold_out(rows: TrainingSet, error_rate: float, seed: int) -> tuple[TrainingSet, TrainingSet]:
    """The rows to learn from, which have every class, and the others.

    A cut-off holds only for the model that it was set on, so there can be no refit on all rows.
    """
    if rows.has_tags:
        raise ValueError("--error-rate is for one class in each row; for tags see --threshold")
    labels = pd.factorize(rows.labels)[0]
    originals = find_originals(rows.features, labels, None, None, False)
    folds = make_folds(_FOLDS, labels, random_state=seed, originals=originals)
    if (n_rows := len(folds[0].test) if folds else 0) < 1 / error_rate - 1:
        raise ValueError(
            f"{counted(n_rows, 'row')} can be held out, too few to show an error rate of "
            f"{error_rate:g}; give more rows or a higher --error-rate"
        )
    say(f"held out {counted(n_rows, 'row')} to set the cut-off")
    return rows.take(np.flatnonzero(folds[0].train)), rows.take(folds[0].test)


def with_cutoff(model: TableModel, held_out: TrainingSet, error_rate: float) -> TableModel:
    X = model.encoding.encode(held_out.features)
    cutoff = confidence_cutoff(model.classifier, X, held_out.labels, error_rate)
    share = np.mean(confidence(model.classifier, X) >= cutoff)
    say(f"at an error rate of {error_rate:g}, the model answers {share:.1%} of the held-out rows")
    return replace(model, cutoff=cutoff)
