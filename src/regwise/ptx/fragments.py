"""PTX that is no whole module of today: excerpts, and the output of early compilers."""

from collections.abc import Iterable, Sequence

from regwise.model.errors import RegwiseError
from regwise.ptx.effects import destination, is_known
from regwise.ptx.lexer import Span
from regwise.ptx.statements import parse_statements
from regwise.ptx.syntax import (
    Block,
    Function,
    Instruction,
    Module,
    Pair,
    Statement,
    Symbol,
    Variable,
    Vector,
    leaves,
)
from regwise.ptx.types import type_bits

FRAGMENT_NAME = "fragment"

# How nvcc and clang name their registers.
_TYPES_BY_STEM = {
    "%p": "pred", "%rc": "b8", "%rs": "b16", "%rh": "b16", "%h": "b16", "%hh": "b32", "%r": "b32",
    "%rd": "b64", "%rl": "b64", "%rq": "b128", "%f": "f32", "%fd": "f64", "%SP": "b64",
    "%SPL": "b64",
}  # fmt: skip
_FIRST_GENERATION = frozenset({"sm_10", "sm_11", "sm_12", "sm_13"})
_GIVE_PREDICATES = frozenset({"setp", "testp", "isspacep"})


def why_not_assemblable(module: Module) -> str | None:
    """A plain reason why no current ptxas takes this text, if its header shows one."""
    if module.version is None:
        return "it is a fragment, with no .version and .target header"
    if module.arch is None:
        return "it has no .target directive to name an architecture"
    if module.arch in _FIRST_GENERATION:
        major, minor = module.version
        return (
            f"it is PTX {major}.{minor} for {module.arch}, the first generation of CUDA GPUs, "
            "for which today's ptxas makes no code"
        )
    if module.address_size == 32:
        return "it has 32-bit addresses, which today's toolkit no longer supports"
    return None


def parse_fragment(span: Span) -> Function:
    """Bare instructions, as the body of a kernel."""
    help = "PTX starts with `.version`, or is instructions such as `add.s32 %r1, %r2, 1;`"
    try:
        statements = parse_with_undeclared_registers(span)
    except RegwiseError as error:
        raise RegwiseError(error.message, help=help, detail=error.detail) from None
    function = Function("entry", FRAGMENT_NAME, body=Block(statements), line=span.line)
    if not any(map(is_known, function.instructions)):
        raise RegwiseError(f"{span.origin} holds no PTX instruction", help=help)
    return function


def parse_with_undeclared_registers(
    span: Span, declared: Sequence[Variable] = ()
) -> list[Statement]:
    """Take an undeclared name for a register if it starts with `%` or something writes it."""
    statements = parse_statements(span, declared)
    guessed = _guess_types(s for s in statements if isinstance(s, Instruction))
    if not guessed:
        return statements
    registers = [Variable("reg", type, name, 0) for name, type in guessed.items()]
    return parse_statements(span, [*registers, *declared])


def _guess_types(instructions: Iterable[Instruction]) -> dict[str, str]:
    read: dict[str, str] = {}
    written: dict[str, str] = {}
    for instruction in instructions:
        types = [word for word in instruction.modifiers if type_bits(word)] or ["b32"]
        for leaf in leaves([instruction.guard] if instruction.guard else []):
            if isinstance(leaf, Symbol):
                written[leaf.name] = "pred"
        for leaf in leaves(instruction.operands):
            if isinstance(leaf, Symbol) and leaf.scope is None and leaf.name.startswith("%"):
                read.setdefault(leaf.name, types[-1])
        if result := destination(instruction):
            for leaf in leaves([result]):
                if isinstance(leaf, Symbol) and leaf.scope is None:
                    is_second = isinstance(result, Pair) and leaf == result.second
                    type = "pred" if is_second else _result_type(instruction, types[0])
                    written.setdefault(leaf.name, type)
    found = read | written
    return {name: _TYPES_BY_STEM.get(name.rstrip("0123456789"), found[name]) for name in found}


def _result_type(instruction: Instruction, type: str) -> str:
    result = instruction.operands[0]
    bits = type_bits(type) or 32
    if instruction.opcode in _GIVE_PREDICATES:
        return "pred"
    if "wide" in instruction.modifiers:
        return f"b{2 * bits}"
    if instruction.opcode == "mov" and isinstance(result, Vector):
        return f"b{bits // len(result.elements)}"
    return type
