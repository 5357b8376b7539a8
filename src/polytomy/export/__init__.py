"""Fitted models as ONNX graphs. The formulas are in the other folders' `graph.py`."""

from polytomy.export.models import to_onnx
from polytomy.tensors import ExportError

__all__ = ["ExportError", "to_onnx"]
