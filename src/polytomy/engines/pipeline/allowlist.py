"""The pipeline steps that are known to ignore y, and to give the same result at every fit.

Such a step need be fitted only once for all the models that train on the same rows. This is an
allowlist of scikit-learn's exact classes, each with every parameter that it has in versions 1.6 to
1.10. Whatever is missing from it costs speed, and never changes a model.
"""

from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._known import stock_name

_TEXT = """
    analyzer binary decode_error dtype encoding input lowercase ngram_range preprocessor stop_words
    strip_accents token_pattern tokenizer
"""
_COUNTS = f"{_TEXT} max_df max_features min_df vocabulary"
_IDF = "norm smooth_idf sublinear_tf use_idf"
_CATEGORIES = "categories dtype handle_unknown max_categories min_frequency"
_IMPUTING = "add_indicator copy keep_empty_features missing_values"
_RANDOM = "n_components random_state"
_SVD = f"{_RANDOM} n_oversamples power_iteration_normalizer tol"
_JOINING = "n_jobs transformer_weights verbose verbose_feature_names_out"

# These learn nothing from the rows, and transform each one alone.
_STATELESS = {
    "AdditiveChi2Sampler": "sample_interval sample_steps",
    "Binarizer": "copy threshold",
    "FeatureHasher": "alternate_sign dtype input_type n_features",
    "FunctionTransformer": "accept_sparse check_inverse feature_names_out func inv_kw_args "
    "inverse_func kw_args validate",
    "HashingVectorizer": f"{_TEXT} alternate_sign n_features norm",
    "Normalizer": "copy norm",
    "PolynomialFeatures": "degree include_bias interaction_only order",
    # As long as their members are.
    "FeatureUnion": f"{_JOINING} transformer_list",
    "Pipeline": "memory steps transform_input verbose",
}
_PARAMETERS = _STATELESS | {
    "ColumnTransformer": f"{_JOINING} force_int_remainder_cols remainder sparse_threshold "
    "transformers",
    "CountVectorizer": _COUNTS,
    "DictVectorizer": "dtype separator sort sparse",
    "GaussianRandomProjection": f"{_RANDOM} compute_inverse_components eps",
    "KBinsDiscretizer": "dtype encode n_bins quantile_method random_state strategy subsample",
    "KNNImputer": f"{_IMPUTING} metric n_neighbors weights",
    "MaxAbsScaler": "clip copy",
    "MinMaxScaler": "clip copy feature_range",
    "MissingIndicator": "error_on_new features missing_values sparse",
    "Nystroem": f"{_RANDOM} coef0 degree gamma kernel kernel_params n_jobs",
    "OneHotEncoder": f"{_CATEGORIES} drop feature_name_combiner sparse_output",
    "OrdinalEncoder": f"{_CATEGORIES} encoded_missing_value unknown_value",
    "PCA": f"{_SVD} copy iterated_power svd_solver whiten",
    "PowerTransformer": "copy method standardize",
    "QuantileTransformer": "copy ignore_implicit_zeros n_quantiles output_distribution "
    "random_state subsample",
    "RBFSampler": f"{_RANDOM} gamma",
    "RobustScaler": "copy quantile_range unit_variance with_centering with_scaling",
    "SimpleImputer": f"{_IMPUTING} fill_value strategy",
    "SparseRandomProjection": f"{_RANDOM} compute_inverse_components dense_output density eps",
    "SplineTransformer": "degree extrapolation handle_missing include_bias knots n_knots order "
    "sparse_output",
    "StandardScaler": "copy with_mean with_std",
    "TfidfTransformer": _IDF,
    "TfidfVectorizer": f"{_COUNTS} {_IDF}",
    "TruncatedSVD": f"{_SVD} algorithm n_iter",
    "VarianceThreshold": "threshold",
}
_CONFIGURATION = "_metadata_request _sklearn_output_config"  # which `clone` carries over


def obstacle(step: Any) -> str | None:
    """Why two fits of an unfitted step on the same rows might differ; None if they can't."""
    if is_placeholder(step):
        return None
    return own_obstacle(step) or next(filter(None, map(obstacle, _members(step))), None)


def own_obstacle(step: Any) -> str | None:
    """The same, leaving aside the steps that it contains."""
    name, settings = type(step).__name__, getattr(step, "__dict__", {})
    if stock_name(type(step)) not in _PARAMETERS:
        return f"{name} is not known to ignore y and to be repeatable"
    if unknown := settings.keys() - f"{_PARAMETERS[name]} {_CONFIGURATION}".split():
        return f"{name} has the unknown setting {listing(sorted(unknown))}"
    selections = [("columns", entry[-1]) for entry in settings.get("transformers", ())]
    for parameter, value in [*settings.items(), *selections]:
        if _is_unknown_function(value):
            return f"{name}'s {parameter} is a function, which may not be repeatable"
    if settings.get("input") == "file":
        return f"{name} reads open files"
    if settings.get("random_state", 0) is None and _may_draw(step):
        return f"{name} has no random_state"
    return None


def is_stateless(step: Any) -> bool:
    """For a step with no `obstacle`: whether it is the same whichever rows it was fitted on."""
    if is_placeholder(step):
        return True
    return type(step).__name__ in _STATELESS and all(map(is_stateless, _members(step)))


def is_placeholder(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def overwrites_input(step: Any) -> bool:
    """Whether a known step, or one within it, may write to the X that it is given."""
    return not getattr(step, "copy", True) or any(map(overwrites_input, _members(step)))


def _members(step: Any) -> list[Any]:
    lists = (getattr(step, name, ()) for name in ("steps", "transformer_list", "transformers"))
    members = [entry[1] for entries in lists for entry in entries]
    return [*members, step.remainder] if hasattr(step, "remainder") else members


def _is_unknown_function(value: Any) -> bool:
    if isinstance(value, np.ufunc):  # `frompyfunc` makes one of any function
        return getattr(np, value.__name__, None) is not value
    is_dtype = isinstance(value, type) and (issubclass(value, np.generic) or value in (int, float))
    is_selector = stock_name(type(value)) == "make_column_selector"
    return callable(value) and not (is_dtype or is_selector)


def _may_draw(step: Any) -> bool:
    """Whether a step that has a `random_state` might use it."""
    if type(step).__name__ != "PCA":
        return True
    keeps_a_share = isinstance(step.n_components, float | str)
    return not (keeps_a_share or step.svd_solver in ("full", "covariance_eigh"))
