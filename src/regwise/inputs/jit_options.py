"""The options with which a program had the driver compile its PTX."""

from collections.abc import Mapping
from typing import NamedTuple

from regwise.model.recording import Code


class _Option(NamedTuple):
    name: str
    for_ptxas: str
    is_switch: bool = False
    words: Mapping[int, str] = {}
    """What ptxas calls each value, if not by its number."""

    def spelt(self, value: int) -> str:
        return self.for_ptxas + ("" if self.is_switch else f"={self.words.get(value, value)}")


# By value of CUjit_option.
_OPTIONS = {
    0: _Option("CU_JIT_MAX_REGISTERS", "--maxrregcount"),
    7: _Option("CU_JIT_OPTIMIZATION_LEVEL", "--opt-level"),
    11: _Option("CU_JIT_GENERATE_DEBUG_INFO", "--device-debug", is_switch=True),
    13: _Option("CU_JIT_GENERATE_LINE_INFO", "--generate-line-info", is_switch=True),
    14: _Option("CU_JIT_CACHE_MODE", "--def-load-cache", words={1: "cg", 2: "ca"}),
    31: _Option("CU_JIT_MIN_CTA_PER_SM", "--minnctapersm"),
    32: _Option("CU_JIT_MAX_THREADS_PER_BLOCK", "--maxntid"),
    33: _Option("CU_JIT_OVERRIDE_DIRECTIVE_VALUES", "--override-directive-values", is_switch=True),
}
_OPTIMISATION_LEVEL, _HIGHEST_LEVEL_OF_PTXAS = 7, 3


def jit_option_names(code: Code) -> tuple[str, ...]:
    """As `CU_JIT_MAX_REGISTERS=40`."""
    return tuple(f"{_OPTIONS[key].name}={value}" for key, value in _in_force(code).items())


def jit_options_for_ptxas(code: Code) -> list[str]:
    values = _in_force(code)
    # The driver's levels go one further, to its default, and ptxas refuses that number.
    if values.get(_OPTIMISATION_LEVEL, 0) > _HIGHEST_LEVEL_OF_PTXAS:
        del values[_OPTIMISATION_LEVEL]
    return [_OPTIONS[key].spelt(value) for key, value in values.items()]


def _in_force(code: Code) -> dict[int, int]:
    """Of a repeated option the last counts. Zero asks for nothing, unless it is a level."""
    return {
        key: value
        for key, value in dict(code.jit_options).items()
        if key in _OPTIONS and (value or key == _OPTIMISATION_LEVEL)
    }
