"""Fitted models as ONNX graphs. The formulas are in the other folders' `graph.py`."""

from polytomy._tensor import ExportError
from polytomy.export.models import to_onnx

__all__ = ["ExportError", "to_onnx"]
