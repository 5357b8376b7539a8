"""The scikit-learn learners that we know whole, and may therefore take shortcuts with.

Each is listed with every attribute that it has in versions 1.6 to 1.10. One that has any other,
such as a parameter of a later version or a callback, is fitted and asked in the usual way.
"""

from typing import Any

_COMMON = """
    class_weight random_state _metadata_request classes_ feature_names_in_ n_features_in_
"""
_LINEAR = "fit_intercept max_iter tol coef_ intercept_ n_iter_"
_SGD = f"""{_LINEAR}
    C alpha average early_stopping epsilon eta0 l1_ratio learning_rate loss n_iter_no_change n_jobs
    penalty power_t shuffle validation_fraction verbose warm_start
    t_ _average_coef _average_intercept _expanded_class_weight _loss_function_ _standard_coef
    _standard_intercept
"""
_GROWTH = """
    categorical_features ccp_alpha criterion max_depth max_features max_leaf_nodes
    min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
    is_categorical_ n_classes_ n_outputs_ _categorical_counts _categorical_encoder _preprocessor
"""
_TREE = f"{_GROWTH} splitter max_features_ tree_"
_FOREST = f"""{_GROWTH}
    bootstrap estimator estimator_params max_samples n_estimators n_jobs oob_score verbose
    warm_start
    estimator_ estimators_ oob_decision_function_ oob_score_ _n_samples _n_samples_bootstrap
    _sample_weight
"""
_SVC = """
    C break_ties cache_size coef0 decision_function_shape degree epsilon gamma kernel max_iter nu
    probability shrinking tol verbose
    class_weight_ dual_coef_ fit_status_ intercept_ n_iter_ shape_fit_ support_ support_vectors_
    _dual_coef_ _effective_probability _gamma _intercept_ _n_support _num_iter _probA _probB _sparse
"""
_LINEAR_SVC = f"{_LINEAR} C dual intercept_scaling loss multi_class penalty verbose"
_LOGISTIC = f"""{_LINEAR}
    C alpha dual intercept_scaling l1_ratio multi_class n_jobs penalty solver verbose warm_start
    solver_
"""
_RIDGE = f"{_LINEAR} alpha copy_X positive solver solver_ _label_binarizer"

# By name, because importing the forests would slow down every start, and because `patch_sklearn`
# puts other classes where these are imported from.
_ATTRIBUTES = {
    name: frozenset(f"{_COMMON} {attributes}".split())
    for name, attributes in {
        "SVC": _SVC,
        "LinearSVC": _LINEAR_SVC,
        "LogisticRegression": _LOGISTIC,
        "RidgeClassifier": _RIDGE,
        "Perceptron": _SGD,
        "SGDClassifier": _SGD,
        "DecisionTreeClassifier": _TREE,
        "ExtraTreeClassifier": _TREE,
        "ExtraTreesClassifier": _FOREST,
        "RandomForestClassifier": _FOREST,
    }.items()
}


def stock_name(kind: type) -> str | None:
    """The name of a class that is scikit-learn's own; a subclass may override anything."""
    return kind.__name__ if str(kind.__module__).startswith("sklearn.") else None


def unknown_attributes(learner: Any) -> set[str]:
    """For a learner of one of the listed classes."""
    return vars(learner).keys() - _ATTRIBUTES[type(learner).__name__]


def is_known(learner: Any, names: tuple[str, ...]) -> bool:
    """Whether a learner is of one of the named classes, and has nothing that we don't know."""
    return stock_name(type(learner)) in names and not unknown_attributes(learner)
