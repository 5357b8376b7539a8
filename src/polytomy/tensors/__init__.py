"""Arrays whose values come later: NumPy's operations on them are recorded as ONNX operators.

A folder's `graph.py` states that folder's part of a prediction on tensors, and calls the folder's
own formulas wherever they are plain NumPy. Only `export/` reads the record, or imports onnx.
"""

from polytomy.tensors.tensor import Body, ExportError, Tensor, constant, largest

__all__ = ["Body", "ExportError", "Tensor", "constant", "largest"]
