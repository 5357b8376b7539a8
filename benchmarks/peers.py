"""Other libraries behind scikit-learn's interface, and the objective that linear ones minimise."""

import os

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier


def intelex_svc(svc):
    from sklearnex.svm import SVC

    return SVC(**svc.get_params())


class Liblinear:
    """liblinear-multicore's one-vs-rest on all cores, at its own default tolerance."""

    def __init__(self, learner):
        self.learner = learner

    def fit(self, X, y):
        from liblinear import liblinearutil

        self.classes_, labels = np.unique(y, return_inverse=True)
        if isinstance(self.learner, LogisticRegression):
            solver = 0
        elif self.learner.loss == "hinge":
            solver = 3
        else:
            solver = 1 if sparse.issparse(X) else 2
        options = f"-s {solver} -c {self.learner.C} -B 1 -m {os.cpu_count()} -q"
        model = liblinearutil.train(labels, sparse.csr_matrix(X, dtype=np.float64), options)
        shape = X.shape[1] + 1, len(self.classes_)
        weights = np.ctypeslib.as_array(model.w, shape).T[np.argsort(model.get_labels())]
        self.coef_, self.intercept_ = weights[:, :-1], weights[:, -1]
        return self

    def predict(self, X):
        return self.classes_[np.argmax(X @ self.coef_.T + self.intercept_, axis=1)]


def objective(learner, design):
    """A function of (model, X, y): the learner's objective, summed over one-vs-rest columns."""

    def total(model, X, y):
        columns = [model] if hasattr(model, "coef_") else model.estimators_
        coef = sparse.vstack([sparse.csr_array(column.coef_) for column in columns])
        coef = coef.toarray().astype(np.float64)
        intercept = np.hstack([column.intercept_ for column in columns])
        margins = np.where(y[:, None] == model.classes_, 1, -1) * (X @ coef.T + intercept)
        if isinstance(learner, RidgeClassifier):
            return np.sum(coef**2) * learner.alpha + np.sum((1 - margins) ** 2)
        if isinstance(learner, LogisticRegression):
            return np.sum(coef**2) / 2 + learner.C * np.logaddexp(0, -margins).sum()
        losses = np.maximum(1 - margins, 0) ** (1 if learner.loss == "hinge" else 2)
        return (np.sum(coef**2) + intercept @ intercept) / 2 + learner.C * losses.sum()

    return total if design == "ovr" else None
