"""A copy of the kernel's body for the values that its arguments and launch sizes usually have.

          ld.param.u32  %t, [nx]
          setp.ne.u32   %p, %t, 128
    @%p   bra.uni       general
          ...                          the body with 128 folded in
          ret
    general:
          ...                          the body as it was

The test is the same for every thread of a grid, so barriers stay whole. Registers are allocated for
both paths at once: under a cap that suits the copy, it is the general path that spills.

A pointer that the test shows to be aligned has its low bits cleared. That changes nothing, but it
is the one hint from which ptxas joins neighbouring loads and stores into wide ones.
"""

from collections.abc import Iterator, Mapping
from functools import cache

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Specialise
from regwise.ptx.arguments import ArgumentReads, Slot
from regwise.ptx.linear import LARGEST_GRID, Algebra, integer_bits
from regwise.ptx.syntax import (
    Address,
    Arguments,
    Function,
    Instruction,
    Label,
    Operand,
    Prototype,
    Register,
    Special,
    Statement,
    Symbol,
    Targets,
    Variable,
)
from regwise.rewrite.analyses.launches import cases_of, require_pointers, specials_read
from regwise.rewrite.editing.editor import Editor, make, renamed
from regwise.rewrite.editing.folding import folded
from regwise.rewrite.subject import Rewritten, Subject

ALIGNMENT = 16


def specialise(subject: Subject, settings: Specialise) -> Rewritten:
    kernel = _with_declarations_first(subject.kernel)
    if not settings.inputs and not settings.aligned:
        raise PlanError("no argument or launch size is named to specialise it for")
    require_pointers(kernel, settings.aligned)
    editor = Editor(kernel)
    for fixed in cases_of(kernel, settings):
        otherwise = editor.label()
        editor.at_entry(*_guard(editor, settings, fixed, otherwise))
        body = folded(kernel, Algebra(kernel, fixed, settings.grid or LARGEST_GRID))
        editor.at_entry(*_Copy(editor, settings.aligned).statements(body), make("ret"), otherwise)
    moves = [Move(action="fixed", function=kernel.name, text=name) for name in settings.inputs]
    moves += [Move(action="aligned", function=kernel.name, text=name) for name in settings.aligned]
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


def _with_declarations_first(kernel: Function) -> Function:
    """The copies come before the body, and share its arrays."""
    return kernel.with_statements(sorted(kernel.statements, key=lambda s: not _is_outermost(s)))


def _is_outermost(statement: Statement) -> bool:
    return isinstance(statement, Variable) and statement.scope == 0


def _guard(
    editor: Editor, settings: Specialise, fixed: Mapping[str, int], otherwise: Label
) -> Iterator[Instruction]:
    specials = specials_read(editor.function)
    tests = [(name, "ne", value) for name, value in fixed.items()]
    tests += [(name, "aligned", 0) for name in settings.aligned]
    for axis, most in zip("xyz", settings.grid or (), strict=False):
        size = f"%nctaid.{axis}"
        if size not in fixed and not specials.isdisjoint((size, f"%ctaid.{axis}")):
            tests.append((size, "gt", most))
    failed: list[Register] = []
    for name, test, value in tests:
        slot = None if name.startswith("%") else Slot.named(name)
        size_bits = 8 * slot.size if slot else 32
        bits = max(size_bits, 32)
        held, differs = editor.register(f"b{bits}"), editor.register("pred")
        if slot:
            parameter = editor.function.params[slot.argument]
            source = Address(Symbol(parameter.name, parameter.scope), slot.offset)
            yield make(f"ld.param.u{size_bits}", held, source)
        else:
            yield make("mov.u32", held, Special(name))
        if test == "aligned":
            pointer, held, test = held, editor.register("b64"), "ne"
            yield make("and.b64", held, pointer, ALIGNMENT - 1)
        wanted = value % 2**size_bits if size_bits < 64 else value
        yield make(f"setp.{test}{'.or' * len(failed)}.u{bits}", differs, held, wanted, *failed)
        failed = [differs]
    yield make("bra.uni", otherwise.symbol, guard=failed[0])


class _Copy:
    """The body under new names. Those declared in inner braces are declared again with them."""

    def __init__(self, editor: Editor, aligned: tuple[str, ...]) -> None:
        self._editor = editor
        self._aligned = aligned
        self._arguments = ArgumentReads(editor.function)
        self._register = cache(lambda old: editor.copy_of(old) if old.scope == 0 else old)
        self._labels: dict[Operand, Symbol] = {
            statement.symbol: editor.label().symbol
            for statement in editor.function.statements
            if isinstance(statement, Label | Targets | Prototype) and statement.symbol.scope == 0
        }

    def statements(self, instructions: list[Instruction | None]) -> Iterator[Statement]:
        replacements = iter(instructions)
        for statement in self._editor.function.statements:
            match statement:
                case Instruction():
                    if instruction := next(replacements):
                        yield from self._with_alignment(self._instruction(instruction))
                case Label() | Prototype():
                    yield replace(statement, symbol=self._label(statement.symbol))
                case Targets(symbol, _, targets):
                    targets = tuple(map(self._label, targets))
                    yield replace(statement, symbol=self._label(symbol), targets=targets)
                case _ if not _is_outermost(statement):
                    yield statement

    def _label(self, symbol: Symbol) -> Symbol:
        return self._labels.get(symbol, symbol)

    def _instruction(self, instruction: Instruction) -> Instruction:
        operands = renamed(instruction.operands, self._register)
        if instruction.opcode in ("bra", "brx", "call"):
            operands = tuple(
                o if isinstance(o, Arguments) else self._labels.get(o, o) for o in operands
            )
        guard = instruction.guard and renamed((instruction.guard,), self._register)[0]
        return replace(instruction, operands=operands, guard=guard)

    def _with_alignment(self, instruction: Instruction) -> Iterator[Instruction]:
        whole = {
            register: self._editor.copy_of(register)
            for register, slot in self._arguments.of(instruction).items()
            if str(slot) in self._aligned and integer_bits(register)
        }
        operands = renamed(instruction.operands, lambda r: whole.get(r, r)) if whole else None
        yield replace(instruction, operands=operands) if operands else instruction
        for register, loaded in whole.items():
            yield make("and.b64", register, loaded, -ALIGNMENT)
