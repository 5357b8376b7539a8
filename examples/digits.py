"""Probabilities from an SVM on handwritten digits: polytomy beside scikit-learn.

`CalibratedClassifierCV` is what scikit-learn recommends in place of `SVC(probability=True)`.
docs/probabilities.md compares with its other routes too, on more data.
"""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from polytomy import OneVsOneClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

svm = SVC(C=10)
models = {
    "polytomy one-vs-one": OneVsOneClassifier(svm, probability=True),
    "scikit-learn, sigmoids": CalibratedClassifierCV(svm, ensemble=False),
}

print(f"{'':<24}{'accuracy':>10}{'log loss':>10}")
for name, model in models.items():
    model.fit(X_train, y_train)
    loss = log_loss(y_test, model.predict_proba(X_test))
    print(f"{name:<24}{model.score(X_test, y_test):>10.3f}{loss:>10.3f}")
