"""`Encoding.encode` on tensors, with an input of shape (rows, 1) for each of a table's columns."""

from collections.abc import Iterable, Mapping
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
from polytomy.tensors.tensor import constant

_UNLISTED = -2  # -1 is the code of a missing value where training had none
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
    """ONNX has no case folding, and only A to Z change case in the same way on every host.

    So the usual spellings are listed, and are looked up as they are and with those letters lowered.
    """
    column, known = columns[part.name], part._codes
    usual = {spell(text) for text in known for spell in (str, str.upper, str.title, str.capitalize)}
    usual |= {text.replace("ss", "ß") for text in usual}
    folded = {text: known[text.casefold()] for text in usual if text.casefold() in known}
    lowered = {text.encode().lower().decode(): code for text, code in folded.items()}
    codes = _looked_up(column, known)
    codes = np.where(codes == _UNLISTED, _looked_up(_recased(column, "C", "LOWER"), lowered), codes)
    if any(not c.isascii() and c.lower() != c.upper() for c in set("".join(part.values))):
        codes = _unless_miscased(codes, column, folded, part.name)
    return (codes == np.arange(part.width)).astype(np.float64)


def _unless_miscased(codes: Any, column: Any, spellings: Iterable[str], name: str) -> Any:
    """The codes, in a graph whose run fails on an unlisted spelling that may be a known value."""
    loose = _recased(column, "C.UTF-8", "UPPER", "LOWER")
    alike = _looked_up(loose, dict.fromkeys(map(_up_and_down, spellings), 1), default=0)
    is_doubtful = alike * (codes == _UNLISTED).astype(np.int64)
    cause = f"{name} holds a category in unusual capitals"
    return codes + constant([0]).apply("Gather", is_doubtful, name=cause)


def _up_and_down(text: str) -> str:
    """In upper and then lower case, one letter for one, as onnxruntime does it.

    >>> _up_and_down("İzmir"), _up_and_down("Straße")
    ('izmir', 'straße')
    """
    return "".join((c.upper() if len(c.upper()) == 1 else c).lower()[0] for c in text)


def _recased(column: Any, locale: str, *actions: str) -> Any:
    texts = column.reshape(-1).apply("Concat", np.array(["x"], object), axis=0)  # it needs a row
    for action in actions:
        texts = texts.apply("StringNormalizer", case_change_action=action, locale=locale)
    return texts[:-1, None]


def _looked_up(column: Any, codes: Mapping[str, int], default: int = _UNLISTED) -> Any:
    keys = sorted(codes)
    table = {"keys_strings": keys, "values_int64s": [codes[key] for key in keys]}
    return Tensor(
        "LabelEncoder", [column], np.int64, domain="ai.onnx.ml", default_int64=default, **table
    )
