"""CUDA source of any size, each shape growing in one way. A shape takes the number of its parts."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_WINDOW = 48
"""More values than the 32 registers that the launch bounds leave."""
_PARAMETERS = "const float* __restrict__ in, float* __restrict__ out, int count"


class Shape(NamedTuple):
    source: Callable[[int], str]
    parts: int
    """Of the smaller input."""


def spills(parts: int) -> str:
    """One block, in which the same few values are spilled and refilled. They never overflow."""

    def body() -> Iterator[str]:
        yield f"float v[{_WINDOW}];"
        yield from (f"v[{n}] = in[{n * 32} + i];" for n in range(_WINDOW))
        for n in range(parts):
            a, b, c = n % _WINDOW, (7 * n + 1) % _WINDOW, (29 * n + 2) % _WINDOW
            yield f"v[{a}] = fmaf(0.25f, v[{b}], fmaf(0.5f, v[{c}], {n}.3f));"
        yield from (f"out[{n * 32} + i] = v[{n}];" for n in range(_WINDOW))

    return _kernel(body())


def branches(parts: int) -> str:
    def part(n: int) -> str:
        return (
            f"if (x > in[{n * 32} + i]) {{ x = x * y + {n}.5f; out[{n * 32} + i] = x; }}\n"
            f"else if (y > {n}.25f) {{ y = y * x + in[{n * 64 + 1} + i]; }}"
        )

    return _carrying(map(part, range(parts)))


def loops(parts: int) -> str:
    def part(n: int) -> str:
        return (
            "#pragma unroll 1\n"
            f"for (int k = {n % 7}; k < count; k++) {{ x = x * y + in[k * {n + 2} + i]; }}\n"
            f"y = y * x + {n}.5f;"
        )

    return _carrying(map(part, range(parts)))


def live(parts: int) -> str:
    """All the values are held at once, since each is needed again after the last is made."""
    made = (f"const float held{n} = x = x * y + in[{n * 32} + i];" for n in range(parts))
    used = (f"y = y * x + held{n};" for n in reversed(range(parts)))
    return _carrying([*made, *used])


def callees(parts: int) -> str:
    functions = (
        f"__device__ __noinline__ float step{n}(float a, float b) {{\n"
        f"const float product = a * b + {n}.5f;\nreturn product * product + a;\n}}\n"
        for n in range(parts)
    )
    return "".join(functions) + _carrying(f"x = step{n}(x, y);" for n in range(parts))


def inlined(parts: int) -> str:
    """Its values soon overflow, so that naming finds thousands of variables equal."""
    functions = (
        "__device__ __forceinline__ float inner(float a, float b) {\n"
        "const float product = a * b + 0.5f;\nreturn product * product + a;\n}\n"
        "__device__ __forceinline__ float outer(float a, float b, const float* from) {\n"
        "const float first = inner(a, *from);\nreturn inner(first, b);\n}\n"
    )
    return functions + _carrying(f"x = outer(x, y, in + {n * 32} + i);" for n in range(parts))


def variables(parts: int) -> str:
    """Each has a name and a scope of its own, and a short life."""

    def part(n: int) -> str:
        return (
            f"{{\nconst float loaded{n} = in[{n * 32} + i];\n"
            f"const float scaled{n} = x * 0.25f + loaded{n};\n"
            f"x = scaled{n} * 0.5f + loaded{n};\n}}"
        )

    return _carrying(map(part, range(parts)))


def library(parts: int) -> str:
    """Divisions and `exp`, with their slow paths."""
    return _carrying(
        f"x = exp((double) x / ((double) y + {n}.1)) + in[{n * 32} + i];" for n in range(parts)
    )


def kernels(parts: int) -> str:
    body = ["x = x * y + {}.5f;", "y = y * x + in[64 + i];"]
    return "".join(
        _carrying((line.format(n) for line in body), f"{KERNEL_PREFIX}_{n}") for n in range(parts)
    )


KERNEL_PREFIX = "grown000000"
"""Starts the name of every kernel. A copy of a cubin gets other names by replacing its digits."""

SHAPES = {
    "spills": Shape(spills, 100),
    "branches": Shape(branches, 30),
    "loops": Shape(loops, 30),
    "live": Shape(live, 100),
    "callees": Shape(callees, 30),
    "inlined": Shape(inlined, 80),
    "variables": Shape(variables, 120),
    "library": Shape(library, 6),
}


def _carrying(body: Iterable[str], name: str = KERNEL_PREFIX) -> str:
    """A kernel that takes `x` and `y` through the statements."""
    return _kernel(["float x = in[i], y = in[32 + i];", *body, "out[i] = x + y;"], name)


def _kernel(body: Iterable[str], name: str = KERNEL_PREFIX) -> str:
    head = f"__global__ void __launch_bounds__(1024, 2) {name}({_PARAMETERS}) {{"
    return "\n".join([head, "const int i = threadIdx.x;", *body, "}\n"])
