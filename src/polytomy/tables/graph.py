"""`Encoding.encode` on tensors, with an input of shape (rows, 1) for each of a table's columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.tables.cells import as_text
from polytomy.tables.encoding import Encoding
from polytomy.tables.features import Categories, Numbers
from polytomy.tables.schema import Schema
from polytomy.tensors import ExportError, Tensor

_OTHER_KINDS = {"date": "dates", "text": "free text", "sparse": "index:value pairs"}


def check_kinds(schema: Schema) -> None:
    for kind, content in _OTHER_KINDS.items():
        if names := [name for name, other in schema.kinds.items() if other == kind]:
            raise ExportError(
                f"it reads {content} from {listing(names)}, which ONNX can't parse in the same "
                "way. Only columns of numbers and of categories are exported; fit with --drop for "
                "the others"
            )


def feed(schema: Schema, features: pd.DataFrame) -> dict[str, Array]:
    """The graph's inputs, from the result of `Schema.features`."""
    return {
        name: (
            features[name].to_numpy(np.float64) if kind == "number" else as_text(features[name], ())
        )[:, None]
        for name, kind in schema.kinds.items()
    }


def random_rows(encoding: Encoding, n_rows: int) -> pd.DataFrame:
    """Rows with the training table's means, spreads and categories, and a few missing numbers."""
    rng = np.random.default_rng(0)
    columns: dict[str, Array] = {}
    for part in encoding.parts:
        if isinstance(part, Numbers):
            values = rng.normal(part.means, part.scales, (n_rows, part.width))
            values[rng.random(values.shape) < 0.02] = np.nan
            columns |= dict(zip(part.names, values.T, strict=True))
        elif isinstance(part, Categories):
            columns[part.name] = rng.choice(np.array(part.values, object), n_rows)
    return pd.DataFrame(columns, range(n_rows))


def encode(encoding: Encoding, columns: Mapping[str, Any]) -> Any:
    blocks = [
        _numbers(part, columns) if isinstance(part, Numbers) else _categories(part, columns)
        for part in encoding.parts
        if isinstance(part, Numbers | Categories)
    ]
    return np.concatenate(blocks, axis=1)


def _numbers(part: Numbers, columns: Mapping[str, Any]) -> Any:
    values = np.concatenate([columns[name] for name in part.names], axis=1)
    return np.where(np.isnan(values), 0, (values - part.means) / part.scales)


def _categories(part: Categories, columns: Mapping[str, Any]) -> Any:
    """ONNX changes case by the host's locale, so the usual spellings are listed instead."""
    usual = (
        spell(text) for text in part.values for spell in (str.upper, str.title, str.capitalize)
    )
    spellings = sorted({*part._codes, *(text for text in usual if text.casefold() in part._codes)})
    codes = Tensor(
        "LabelEncoder",
        [columns[part.name]],
        np.int64,
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=[
            part._codes.get(text, part._codes.get(text.casefold())) for text in spellings
        ],
        default_int64=-1,
    )
    return (codes == np.arange(part.width)).astype(np.float64)
