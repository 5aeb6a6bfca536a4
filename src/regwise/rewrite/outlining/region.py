"""One region as a function, and the call that takes its place."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from regwise.flow.liveness import live_out
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.syntax import (
    Address,
    Arguments,
    Brace,
    Directive,
    Function,
    Instruction,
    Register,
    Statement,
    Symbol,
    Variable,
    leaves,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.analyses.boundaries import Boundaries
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.editing.pruning import editor_keeping, pruned, without_unused_memory

_WORD = Register("%regwise_word", "b32")
"""A predicate passes through this, since the calling convention has none."""


def ready_to_call(kernel: Function) -> Function:
    word = Variable("reg", _WORD.type, _WORD.name, 0)
    others = (s for s in kernel.statements if not (isinstance(s, Variable) and s.name == word.name))
    return kernel.with_statements((word, *others))


def is_passable(code: Boundaries, register: Register) -> bool:
    is_scalar = type_bits(register.type) in (1, 8, 16, 32, 64) and "." not in register.type
    return is_scalar and register.scope == 0 and register not in code.frozen


def must_stay(code: Boundaries, place: int) -> bool:
    """It would mean something else in a function, or ptxas could not see that threads agree."""
    instruction = code.instructions[place]
    effect = effects(instruction) if instruction.opcode != "call" else Effect.NONE
    return (
        bool(effect & (Effect.COLLECTIVE | Effect.ASYNCHRONOUS))
        or instruction.opcode in ("ret", "brx", "alloca", "stacksave", "stackrestore")
        or (_names_kernels_own(instruction) and not _can_be_passed(code, place))
        or _follows_parameter(instruction)
    )


def _follows_parameter(instruction: Instruction) -> bool:
    return any(word.startswith("param") for word in instruction.modifiers) and not any(
        isinstance(leaf, Symbol) for leaf in leaves(instruction.operands)
    )


def _names_kernels_own(instruction: Instruction) -> bool:
    symbols = (leaf for leaf in leaves(instruction.operands) if isinstance(leaf, Symbol))
    return instruction.opcode != "bra" and any(symbol.scope == 0 for symbol in symbols)


def _can_be_passed(code: Boundaries, place: int) -> bool:
    """Whether the caller can run it instead, as it can the load of a parameter."""
    reads, writes, _ = code.accesses[place]
    return bool(writes) and not reads and writes[0] in code.recipes


class Region:
    """The places from `start` up to `stop`, with one way in and one way out."""

    def __init__(self, code: Boundaries, start: int, stop: int) -> None:
        self._code = code
        self.places = places = range(start, stop)
        self._hoisted = [p for p in places if _names_kernels_own(code.instructions[p])]
        stays = set(places).difference(self._hoisted)
        written = {register for place in stays for register in code.accesses[place].writes}
        made = [register for register in code.live_before(stop) if register in written]
        self.results = [register for register in made if not self._is_arithmetic(register)]
        again = set[int]().union(*(code.recipes[r] for r in made if r not in self.results))
        self._made_again = sorted(again & stays, key=code.rank.__getitem__)

    @cached_property
    def inputs(self) -> list[Register]:
        """Whatever may be read before it is written, even if it has no value yet."""
        flow = ControlFlow(self._body)
        numbers: dict[Register, int] = {}
        exposed, killed = [0] * len(flow.blocks), [0] * len(flow.blocks)
        for number, block in enumerate(flow.blocks):
            for place in block:
                reads, _, kills = accesses(flow.instructions[place])
                for register in reads:
                    bit = 1 << numbers.setdefault(register, len(numbers))
                    exposed[number] |= bit & ~killed[number]
                for register in kills:
                    killed[number] |= 1 << numbers.setdefault(register, len(numbers))
        live = exposed[0] | live_out(flow.successors, exposed, killed)[0] & ~killed[0]
        return [register for register, number in numbers.items() if live >> number & 1]

    def callee(self, name: str) -> Function:
        editor = Editor(self._body)
        editor.at_entry(*_taken(self._arguments(0)))
        body = editor.finish().body
        return Function("func", name, self._parameters(0), self._returned(0), body=body)

    def call(self, name: str, scope: int) -> Iterator[Statement]:
        instructions = self._code.instructions
        params, returned = self._parameters(scope), self._returned(scope)
        results, arguments = (
            Arguments(tuple(Symbol(each.name, scope) for each in own)) for own in (returned, params)
        )
        yield from (instructions[place] for place in self._hoisted)
        yield Brace.OPEN
        yield from params + returned
        yield from _given(self._arguments(scope))
        yield make("call", *([results] if returned else []), Symbol(name), arguments)
        yield from _taken(self._fields(scope))
        yield Brace.CLOSE
        yield from (replace(instructions[place], line=0) for place in self._made_again)

    @cached_property
    def _body(self) -> Function:
        """The kernel with only the region left in it, between what it repeats and its return."""
        code, places = self._code, self.places
        editor = editor_keeping(code.kernel, lambda p: p in places and p not in self._hoisted)
        for definition, place in self._repeats():
            editor.before(place, replace(code.instructions[definition], line=0))
        editor.before(places.stop, *_given(self._fields(0)), make("ret"))
        statements = without_unused_memory(pruned(editor.finish())).statements
        return code.kernel.with_statements(filter(_belongs_in_a_function, statements))

    def _repeats(self) -> list[tuple[int, int]]:
        """Each earlier definition that the function repeats, and the place before which it does."""
        code, places = self._code, self.places
        reads = (register for place in places for register in code.accesses[place].reads)
        recipes = set[int]().union(*(code.recipes.get(register, ()) for register in reads))
        wanted: dict[Register, list[int]] = {}
        placed = []
        for definition in sorted(recipes, key=code.rank.__getitem__, reverse=True):
            instruction = code.instructions[definition]
            if (
                definition in places
                or _names_kernels_own(instruction)
                or _follows_parameter(instruction)
            ):
                continue
            operands, writes, _ = code.accesses[definition]
            uses = [p for r in writes for p in (*wanted.get(r, ()), *code.uses[r]) if p in places]
            if uses:
                place = self._ahead_of(uses)
                placed.append((definition, place))
                for register in operands:
                    wanted.setdefault(register, []).append(place)
        return placed[::-1]

    def _ahead_of(self, uses: Sequence[int]) -> int:
        code, first, start = self._code, min(uses), self.places.start
        depth, outer = (code.flow.loop_depths[code.block_of[place]] for place in (first, start))
        leads = all(use == first or code.dominates(first, use) for use in uses)
        return first if leads and code.is_open[first] and depth <= outer else start

    def _is_arithmetic(self, register: Register) -> bool:
        """On parameters and indices, which the caller has too."""
        recipe = self._code.recipes.get(register)
        return bool(recipe) and not any(
            "nc" in self._code.instructions[place].modifiers for place in recipe or ()
        )

    def _parameters(self, scope: int) -> tuple[Variable, ...]:
        return tuple(
            Variable("param", _width(register), f"regwise_in{number}", scope)
            for number, register in enumerate(self.inputs)
        )

    def _arguments(self, scope: int) -> list[tuple[Register, Address]]:
        places = (Address(Symbol(each.name, scope)) for each in self._parameters(scope))
        return list(zip(self.inputs, places, strict=True))

    def _fields(self, scope: int) -> list[tuple[Register, Address]]:
        """The widest first, which aligns them all."""
        fields, offset = [], 0
        for register in sorted(self.results, key=_bytes, reverse=True):
            fields.append((register, Address(Symbol("regwise_out", scope), offset)))
            offset += _bytes(register)
        return fields

    def _returned(self, scope: int) -> tuple[Variable, ...]:
        size = -(-sum(map(_bytes, self.results)) // 8) * 8
        result = Variable("param", "b8", "regwise_out", scope, dimensions=(size,), align=8)
        return (result,) * bool(size)


def _bytes(register: Register) -> int:
    return 4 if register.type == "pred" else (type_bits(register.type) or 0) // 8


def _width(register: Register) -> str:
    return f"b{8 * _bytes(register)}"


def _given(fields: Iterable[tuple[Register, Address]]) -> Iterator[Instruction]:
    for register, field in fields:
        if is_predicate := register.type == "pred":
            yield make("selp.b32", _WORD, 1, 0, register)
        yield make(f"st.param.{_width(register)}", field, _WORD if is_predicate else register)


def _taken(fields: Iterable[tuple[Register, Address]]) -> Iterator[Instruction]:
    for register, field in fields:
        is_predicate = register.type == "pred"
        yield make(f"ld.param.{_width(register)}", _WORD if is_predicate else register, field)
        if is_predicate:
            yield make("setp.ne.b32", register, _WORD, 0)


def _belongs_in_a_function(statement: Statement) -> bool:
    return (
        not isinstance(statement, Directive) or '"enable_smem_spilling"' not in statement.arguments
    )
