"""Our own graphs of preprocessing steps, for where skl2onnx meets them inside other steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import skl2onnx
from skl2onnx.common import data_types
from skl2onnx.common._registration import get_converter, get_shape_calculator
from sklearn.preprocessing import OrdinalEncoder

from polytomy.tensors import Tensor
from polytomy.tensors.preprocessing import FORMULAS, has_formula, ordinal_codes, preprocessed
from polytomy.tensors.steps import as_matrix

TENSOR_TYPES = {
    np.dtype(np.float32): data_types.FloatTensorType,
    np.dtype(np.float64): data_types.DoubleTensorType,
    np.dtype(np.int64): data_types.Int64TensorType,
    np.dtype(bool): data_types.BooleanTensorType,
    np.dtype(object): data_types.StringTensorType,
}
MakeWriter = Callable[[str], Any]  # from a prefix for its names


def own_converters(make_writer: MakeWriter) -> dict[str, Any]:
    """Arguments for `convert_sklearn`. They change nothing in skl2onnx's own registry."""
    kinds = *FORMULAS, OrdinalEncoder
    return {
        "custom_conversion_functions": dict.fromkeys(kinds, partial(_convert, make_writer)),
        "custom_shape_calculators": dict.fromkeys(kinds, _set_shape),
    }


def inputs_of(operator: Any) -> dict[str, Tensor]:
    return {variable.full_name: _tensor(variable) for variable in operator.inputs}


def _tensor(variable: Any) -> Tensor:
    dtype = np.dtype(data_types.guess_numpy_type(variable.type))
    return Tensor("Input", [], object if dtype.kind == "U" else dtype, column=variable.raw_name)


def write_into(
    container: Any, writer: Any, inputs: dict[str, Tensor], outputs: dict[str, Tensor]
) -> None:
    container.nodes += writer.nodes(outputs, {id(tensor): name for name, tensor in inputs.items()})
    container.initializers += writer.constants
    container.node_domain_version_pair_sets |= set(writer.domains.items())


def _result(step: Any, inputs: dict[str, Tensor]) -> Tensor | None:
    if isinstance(step, OrdinalEncoder):
        return ordinal_codes(step, [*inputs.values()])
    return preprocessed(as_matrix([*inputs.values()]), step) if has_formula(step) else None


def _set_shape(operator: Any) -> None:
    step = operator.raw_operator
    if (result := _result(step, inputs_of(operator))) is None:
        get_shape_calculator(skl2onnx.get_model_alias(type(step)))(operator)
    else:
        width = len(step.get_feature_names_out())
        operator.outputs[0].type = TENSOR_TYPES[result.dtype]([None, width])


def _convert(make_writer: MakeWriter, scope: Any, operator: Any, container: Any) -> None:
    step, inputs = operator.raw_operator, inputs_of(operator)
    if (result := _result(step, inputs)) is None:
        get_converter(skl2onnx.get_model_alias(type(step)))(scope, operator, container)
    else:
        writer = make_writer(scope.get_unique_variable_name("polytomy") + "_n")
        write_into(container, writer, inputs, {operator.outputs[0].full_name: result})
