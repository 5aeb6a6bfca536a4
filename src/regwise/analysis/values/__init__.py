"""The values of a kernel's machine code, each tied to its PTX and named where that is sound."""

from regwise.analysis.values.table import Holding, Values
from regwise.analysis.values.value import Spill, Tie, Value

__all__ = ["Holding", "Spill", "Tie", "Value", "Values"]
