"""Random kernels in which the machine code itself says which variable an instruction computes.

The last step of every assignment has a constant, and every load an offset, that occurs nowhere
else. ptxas keeps it as an immediate, so the truth needs no line table, PTX, DWARF or interpreter.
Some tagged values belong to no variable: to give one of those a variable's name is an error.
"""

import random
from dataclasses import dataclass, field

_PRELUDE = """\
struct Vector { float x, y, z; };
struct State { Vector position, velocity; double mass; float history[2]; };
#define BLEND(target, a, b, c) target = (a) * (b) + (c)
__device__ float affine(float a, float b, float c) { float product = a * b; return product + c; }
template <class T> __device__ __forceinline__ T mix(T a, T b, T c) { T r = a * b + c; return r; }
__device__ void assign(float& target, float a, float b, float c) { target = affine(a, b, c); }
"""
_PARAMETERS = "const float* p, const double* d, const unsigned* u, float* out, int n, int mode"
_POINTERS = {"float": ("p", 4), "double": ("d", 8), "unsigned": ("u", 4)}

Tag = tuple[str, float]
"""("constant", value) or ("offset", bytes)."""


@dataclass
class Generated:
    source: str
    cap: int
    truth: dict[Tag, str | None]
    """None for a value that no variable holds."""


@dataclass
class _Writer:
    """One function's body."""

    random: random.Random
    truth: dict[Tag, str | None]
    prefix: str
    lines: list[str] = field(default_factory=list)
    live: list[tuple[str, str]] = field(default_factory=list)  # type and text

    def name(self, stem: str) -> str:
        return f"{self.prefix}{stem}{len(self.truth)}"

    def constant(self, variable: str | None, type: str = "float") -> str:
        number = len(self.truth) + 1
        if type == "unsigned":
            self.truth["constant", 0x51000000 + 0x101 * number] = variable
            return f"{0x51000000 + 0x101 * number:#x}u"
        self.truth["constant", 1 + number / 4096] = variable
        return f"{1 + number / 4096}{'f' * (type == 'float')}"

    def index(self, variable: str | None, type: str = "float") -> int:
        offset = 256 + 8 * len(self.truth)
        self.truth["offset", offset] = variable
        return offset // _POINTERS[type][1]

    def load(self, variable: str | None, type: str = "float") -> str:
        return f"{_POINTERS[type][0]}[{self.index(variable, type)}]"

    def factor(self, type: str = "float") -> str:
        earlier = [text for kind, text in self.live if kind == type]
        return self.random.choice(earlier) if earlier else self.load(None, type)

    def value(self, variable: str | None, type: str = "float") -> str:
        a, b = self.load(None, type), self.factor(type)
        if type == "unsigned":
            return f"({a} * {b}) ^ {self.constant(variable, type)}"
        forms = ["{} * {} + {}", "mix({}, {}, {})", "({} - {}) * {}"]
        if type == "float":
            forms += ["affine({}, {}, {})", "expf(-fabsf({} * {})) + {}"]
        return self.random.choice(forms).format(a, b, self.constant(variable, type))

    def any_value(self, variable: str, type: str = "float") -> str:
        is_load = self.random.random() < 0.3
        return self.load(variable, type) if is_load else self.value(variable, type)

    def scalars(self) -> None:
        type = self.random.choice(["float", "float", "double", "unsigned"])
        made = {}
        for _ in range(self.random.randint(1, 4)):
            name = self.name("v")
            made[name] = self.any_value(name, type)
        self.lines.append(f"{type} {', '.join(f'{n} = {v}' for n, v in made.items())};")
        self.live += [(type, name) for name in made]

    def struct(self) -> None:
        name = self.name("s")
        members = [f"{part}.{axis}" for part in ("position", "velocity") for axis in "xyz"]
        chosen = self.random.sample([*members, "mass", "history[0]", "history[1]"], 5)
        made = [("double" if m == "mass" else "float", f"{name}.{m}") for m in chosen]
        self.lines.append(f"State {name};")
        statements = [f"{text} = {self.any_value(text, type)};" for type, text in made]
        self.lines += [" ".join(statements[:3]), *statements[3:]]
        self.live += made

    def array(self) -> None:
        name, count = self.name("a"), self.random.randint(2, 4)
        declaration, element = self.random.choice(
            [
                (f"float {name}[{2 * count}];", lambda k: f"{name}[{k}]"),
                (f"float {name}[{count}][2];", lambda k: f"{name}[{k} / 2][{k} % 2]"),
                (f"Vector {name}[{2 * count}];", lambda k: f"{name}[{k}].y"),
            ]
        )
        texts = [element(k) for k in range(2 * count)]
        if "/" in texts[0]:
            texts = [f"{name}[{k // 2}][{k % 2}]" for k in range(2 * count)]
        if self.random.random() < 0.4:
            first, *_ = [self.index(text) for text in texts]
            value = f"p[{first} + 2 * k]"
        else:
            first, *_ = [self.index(None) for _ in texts]
            constant, *_ = [self.constant(text) for text in texts]
            value = f"p[{first} + 2 * k] * {self.factor()} + ({constant} + k / 4096.0f)"
        self.lines += [declaration, "#pragma unroll"]
        self.lines.append(f"for (int k = 0; k < {2 * count}; k++) {element('k')} = {value};")
        self.live += [("float", text) for text in texts]

    def indirect(self) -> None:
        name = self.name("w")
        form = self.random.choice(
            [
                "BLEND({0}, {1}, {2}, {3});",
                "assign({0}, {1}, {2}, {3});",
                "[&](float c) {{ {0} = {1} * {2} + c; }}({3});",
            ]
        )
        statement = form.format(name, self.load(None), self.factor(), self.constant(name))
        self.lines += [f"float {name};", statement]
        self.live.append(("float", name))

    def branch(self) -> None:
        name = self.name("b")
        conditions = [f"{self.factor()} > 1.1f", "mode == 4711", "n & 1", f"{self.factor()} > 1e9f"]
        effect = self.random.choice(["", f"out[{len(self.truth)}] = {name};"])
        self.lines += [f"float {name};", f"if ({self.random.choice(conditions)}) {{"]
        self.lines += [f"    {name} = {self.value(name)}; {effect}", "} else {"]
        self.lines += [f"    {name} = {self.value(name)};", "}"]
        self.live.append(("float", name))

    def temporary(self) -> None:
        """Written out at each use; the compiler computes it once."""
        a, b = self.factor(), self.factor()
        self.live.append(("temporary", f"({a} * {b} + {self.constant(None)})"))

    def declare(self, values: int) -> None:
        kinds = [self.scalars, self.struct, self.array, self.indirect, self.branch, self.temporary]
        while len(self.live) < values:
            self.random.choices(kinds, weights=[5, 1, 1, 3, 3, 1])[0]()

    def consume(self) -> list[str]:
        """Each step needs the last, so nothing can be summed in advance."""
        order = self.random.sample(self.live, len(self.live))
        steps = {
            "double": "sum = (float)(sum * {} - 0.5);",
            "unsigned": "sum = __uint_as_float(__float_as_uint(sum) * {} >> 9 | 0x3f000000);",
        }
        return [steps.get(type, "sum = __sinf(sum * {});").format(text) for type, text in order]

    def loop(self) -> None:
        fixed = " ".join(text for type, text in self.live if type == "temporary")
        floats = [text for type, text in self.live if type == "float" and text not in fixed]
        updated = self.random.sample(floats, len(floats) // 3)
        body = [*self.consume(), "out[j] = sum;"]
        for text in updated:
            guard = self.random.choice(["", "", "if (sum > 0.5f) "])
            body.append(f"{guard}{text} = {text} * sum + {self.constant(text)};")
        self.lines.append(self.random.choice(["#pragma unroll 1", "#pragma unroll 2", ""]))
        self.lines += ["for (int j = 0; j < n; j++) {", *(f"    {line}" for line in body), "}"]

    def text(self) -> str:
        return "".join(f"    {line}\n" for line in self.lines)


def generate(seed: int) -> Generated:
    chance, truth = random.Random(seed), {}
    callee, kernel = _Writer(chance, truth, "inner_"), _Writer(chance, truth, "")
    callee.declare(chance.randint(20, 35))
    callee.loop()
    kernel.declare(chance.randint(25, 45))
    if chance.random() < 0.6:
        kernel.loop()
    kernel.lines += [*kernel.consume(), "sum = work(p, d, u, out, n, mode, sum);"]
    kernel.lines += kernel.consume()
    qualifier = chance.choice(["", "__forceinline__ ", "__noinline__ "])
    source = (
        f"{_PRELUDE}\n__device__ {qualifier}float work({_PARAMETERS}, float sum) {{\n"
        f"{callee.text()}    return sum;\n}}\n\n"
        f"__global__ void generated({_PARAMETERS}, int count) {{\n"
        "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
        "    if (i >= count) return;\n"
        "    p += i * 4096L; d += i * 4096L; u += i * 4096L; out += i * 4096L;\n"
        f"    float sum = p[0];\n{kernel.text()}    out[0] = sum;\n}}\n"
    )
    return Generated(source, chance.choice([32, 40, 48]), truth)
