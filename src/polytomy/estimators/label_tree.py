"""The classifier for thousands of classes or labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.svm import LinearSVC

from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.estimators import inspection
from polytomy.estimators.availability import only_if
from polytomy.estimators.base import keep
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.options import Options
from polytomy.estimators.prediction import ClassPredictor
from polytomy.estimators.reduction import AgainstRest
from polytomy.estimators.scoring import all_scores, stack_rows
from polytomy.estimators.trees import by_node
from polytomy.estimators.trees.options import TreeOptions, check_count
from polytomy.estimators.trees.searching import searching


def _never(model: Any) -> None:
    raise AttributeError("its tree and its pruning need all the rows at once")


@fill_docstring
class LabelTreeClassifier(AgainstRest):
    """A tree of the labels with a binary model at each node, for one label in a row or many.

    A node learns its labels against its siblings', from its parent's rows only, and prediction is
    a beam search. So both take time that is logarithmic in the number of labels.

    Parameters
    ----------
    estimator : object, optional
        Any binary classifier or regressor. The default is `LinearSVC()`.
    arity : int, default=16
        The most children of a node, above the last level.
    leaf_size : int, default=64
        The most labels under a node of the last level. With no more labels than that, the model
        is one-vs-rest.
    beam : int, default=10
        How many nodes of each level the search opens. It can be changed after fitting.
    n_trees : int, default=1
        Trees from different clusterings, whose scores are averaged.
    taxonomy : nested lists or dicts of labels, optional
        The tree, in place of a learned one. A dict's keys only name its groups. It must have
        every label of y once, and may have others.
    prune : float or "auto", default="auto"
        $prune
        "auto" is 0.12 for a linear learner on sparse X, and otherwise 0.
    $common
    $label_options

    Attributes
    ----------
    $attributes
    multilabel_ : bool
        Whether y could have several labels in a row.
    label_binarizer_ : LabelBinarizer or MultiLabelBinarizer
        Turns labels into an indicator matrix and back.
    taxonomy_ : list
        The tree, or the first of several, as nested lists of labels.

    References
    ----------
    Y. Prabhu, A. Kag, S. Harsola, R. Agrawal and M. Varma (2018). Parabel: partitioned label trees
    for extreme classification with application to dynamic search advertising. WWW, 993-1002.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = LabelTreeClassifier(arity=2, leaf_size=3, beam=2).fit(X / 16, y)
    >>> len(model.taxonomy_), model.predict(X[:3] / 16)
    (2, array([0, 1, 2]))
    """

    _default_learner = LinearSVC
    decoding, loss = "auto", "auto"  # a search is the only decoder

    def __init__(
        self,
        estimator: Any = None,
        *,
        arity: int = 16,
        leaf_size: int = 64,
        beam: int = 10,
        n_trees: int = 1,
        taxonomy: Any = None,
        prune: float | str = "auto",
        probability: bool = False,
        coupling: str | None = "auto",
        calibration: str | None = "auto",
        cv: Any = 5,
        class_weight: Any = None,
        costs: Any = None,
        threshold: Any = None,
        min_labels: int = 0,
        engine: str = "auto",
        cache_size: float | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        keep(self, locals())

    arity: int
    leaf_size: int
    beam: int
    n_trees: int
    taxonomy: Any

    def _options(self) -> Options:
        tree = TreeOptions(self.arity, self.leaf_size, self.beam, self.n_trees, self.taxonomy)
        return replace(super()._options(), structure=tree)

    partial_fit = only_if(_never)(AgainstRest.partial_fit)

    def _predictor(self, fitted: Fitted) -> ClassPredictor | LabelPredictor:
        return searching(super()._predictor(fitted), check_count("beam", self.beam, 1))

    @fill_docstring
    def column_scores(self, X: Any) -> Array:
        """Every node's own score, without a search. Positive favours the node's labels.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            In the order of the columns of `codebook_`.
        """
        nodes, X = self._nodes, self._fit_for(X)[1]
        return stack_rows(partial(all_scores, nodes), nodes, X, self.n_jobs)

    @fill_docstring
    def column_report(self, X: Any, y: Any) -> Any:
        """A DataFrame of each node's labels, rows and error on (X, y), hardest first.

        Parameters
        ----------
        $X
        $y

        Returns
        -------
        DataFrame
            Indexed by column number, with `name`, the `positive` and `negative` labels, `rows`,
            `errors` and the `error` rate. A node is judged on its parent's rows.
        """
        return inspection.column_report(self._nodes, self._fit_for(X)[1], y, self.n_jobs)

    @property
    def _nodes(self) -> Fitted:
        return by_node.fit(self._fitted)

    @property
    def codebook_(self) -> Codebook:
        """A column for each node: +1 for its labels, and -1 for its siblings'."""
        return self._nodes.task.codebook

    @property
    def estimators_(self) -> Sequence[Any]:
        """Each node's fitted learner, for which 1 is the node's side."""
        return inspection.Estimators(self._nodes)

    @property
    def coef_(self) -> Any:
        """For a linear learner, nodes x features; sparse if X was."""
        return by_node.linear_terms(self._fitted)[0]

    @property
    def intercept_(self) -> Array:
        """For a linear learner, one for each node."""
        return by_node.linear_terms(self._fitted)[1]

    @property
    def taxonomy_(self) -> list[Any]:
        """The tree, or the first of several, as nested lists of labels."""
        return by_node.taxonomy(self._fitted)
