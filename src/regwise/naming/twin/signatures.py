"""Whether a function of the real build still takes the parameters that the source gave it.

The optimiser drops a callee's unused parameters, and passes what a pointer points to in place of
the pointer. Their number may come out the same, and then each would get its neighbour's name.
"""

from regwise.interpreter.memory import PARAMETERS, STACK
from regwise.model.names import Definition
from regwise.naming.dataflow import addresses
from regwise.naming.twin.runs import Runs
from regwise.ptx.syntax import Function, Register, Symbol
from regwise.ptx.types import type_bits

_THREADS_OWN = range(PARAMETERS, STACK + 2**32)
"""Addresses among a thread's parameters and frames, which the two builds lay out differently."""


def has_same_parameters(runs: Runs, real: Function, twin: Function) -> bool:
    """They must have the same sizes, and those that could be pointers the same values too."""
    if real.is_kernel:
        return True
    if _sizes(real) != _sizes(twin):
        return False
    for index, parameter in enumerate(real.params):
        loaded = _comparable(_loaded_from(runs, real, parameter.name))
        passed = _comparable(runs.twin.wide_arguments.get((twin.name, index), set()))
        if loaded and passed and loaded.isdisjoint(passed):
            return False
    return True


def _sizes(function: Function) -> list[object]:
    return [(type_bits(parameter.type), parameter.dimensions) for parameter in function.params]


def _loaded_from(runs: Runs, function: Function, parameter: str) -> set[int]:
    """The values of the 64-bit loads of a parameter."""
    values: set[int] = set()
    for load in (each for each in function.instructions if each.opcode == "ld"):
        result = load.operands[0]
        is_from_it = any(
            isinstance(a.base, Symbol) and a.base.name == parameter for a in addresses(load)
        )
        if is_from_it and isinstance(result, Register) and type_bits(load.modifiers[-1]) == 64:
            samples = runs.real.samples.get(Definition(function.name, result.name, load.line), ())
            values.update(sample.value for sample in samples)
    return values


def _comparable(values: set[int]) -> set[int]:
    return {STACK if value in _THREADS_OWN else value for value in values}
