"""That a pass changed only how loads of global memory stand to stores.

Within a block, such a load may be marked read-only, pass stores, or take its value from the
register that an earlier access to the same address moved. That the stores between do not reach it
is the assumption. All else is proved: every instruction reads the values that it read, and those
with other effects keep their order, with no load passing one that orders memory.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from regwise.checker.claim import Claim, UnprovenError
from regwise.checker.fragile import fragile_registers
from regwise.checker.read_only import without_mark
from regwise.checker.specialisation import surroundings
from regwise.checker.sums import Sums
from regwise.ptx.arguments import ArgumentReads
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.linear import Algebra, Sum, integer_bits, is_on_integers
from regwise.ptx.printer import Printer
from regwise.ptx.syntax import Address, Function, Instruction, Register
from regwise.ptx.types import access_bytes, type_bits

_Writers = dict[Register, int | None]
"""For each register that an instruction names: the place of the block's last write before it."""


def prove_only_loads_freed(claim: Claim) -> None:
    before, after = claim.before.function(claim.name), claim.after.function(claim.name)
    old, new = ControlFlow(before), ControlFlow(after)
    frames = [
        (surroundings(module, kernel), _outline(kernel), flow.blocks, flow.successors)
        for module, kernel, flow in ((claim.before, before, old), (claim.after, after, new))
    ]
    if frames[0] != frames[1]:
        raise UnprovenError("something other than the order of instructions has changed")
    places = {instruction.line: place for place, instruction in enumerate(old.instructions)}
    order = [places.get(line, -1) for line in claim.origins.get(claim.name, ())]
    proof = _Proof(before)
    for block in old.blocks:
        own = order[block.start : block.stop]
        if sorted(own) != list(block):
            raise UnprovenError("an instruction has left its block")
        proof.block(block, dict(zip(own, new.instructions[block.start : block.stop], strict=True)))


def _outline(kernel: Function) -> list[str]:
    return [Printer().statement(s) for s in kernel.statements if not isinstance(s, Instruction)]


class _Proof:
    def __init__(self, kernel: Function) -> None:
        self._old = kernel.instructions
        self._arguments = ArgumentReads(kernel)
        self._fragile = fragile_registers(self._old)
        self._sums = Sums(kernel, Algebra(kernel, {}))

    def block(self, block: range, new: Mapping[int, Instruction]) -> None:
        """`new` has each instruction under its old place, in the new order."""
        if list(filter(self._is_fixed, new)) != list(filter(self._is_fixed, block)):
            raise UnprovenError("instructions with effects have changed their order")
        walls = self._walls(block)
        if walls != self._walls(new):
            raise UnprovenError("a load has passed an instruction that orders memory")
        self._keep_own_stores(block, new)
        self._refuse_false_marks(block, new)
        were, are = _writers({place: self._old[place] for place in block}), _writers(new)
        moved: dict[tuple[Sum, int, int], list[tuple[Register, int | None]]] = {}
        for place in block:
            old, data = self._old[place], self._data(place)
            key = data and (data[0], access_bytes(old.modifiers), walls[place])
            if _spelling(old) == _spelling(new[place]):
                is_same = were[place] == are[place]
            elif data and key and old.opcode == "ld":
                is_same = were[place][data[1]] == are[place].get(data[1]) and any(
                    new[place].operands == (data[1], holder) and are[place][holder] == writer
                    for holder, writer in moved.get(key, ())
                    if _is_plain_move(new[place], key[1])
                    and self._fragile.isdisjoint((holder, data[1]))
                )
            else:
                is_same = False
            if not is_same:
                raise UnprovenError(f"PTX line {old.line} may compute another value")
            if data and key and old.opcode == "st":
                moved[key] = [(data[1], were[place][data[1]])]
            elif data and key:
                moved.setdefault(key, []).append((data[1], place))

    def _keep_own_stores(self, block: range, order: Iterable[int]) -> None:
        """No assumption lets a load pass a store to the very same address."""

        def last_stores(places: Iterable[int]) -> dict[int, int | None]:
            last: dict[Sum, int] = {}
            found = {}
            for place in places:
                if data := self._data(place):
                    found[place] = last.get(data[0])
                    last.update({data[0]: place} if self._old[place].opcode == "st" else {})
            return found

        if last_stores(block) != last_stores(order):
            raise UnprovenError("a load has passed a store to its own address")

    def _refuse_false_marks(self, block: range, new: Mapping[int, Instruction]) -> None:
        """Nor does any make read-only what the block itself writes."""
        addresses = {place: data[0] for place in block if (data := self._data(place))}
        written = {address for p, address in addresses.items() if self._old[p].opcode == "st"}
        for place, address in addresses.items():
            is_marked = "nc" in new[place].modifiers and "nc" not in self._old[place].modifiers
            if is_marked and address in written:
                raise UnprovenError("a load of what its own block writes is marked read-only")

    def _is_fixed(self, place: int) -> bool:
        old = self._old[place]
        is_arithmetic = is_on_integers(old) and (not effects(old) or self._arguments.of(old))
        return not (is_arithmetic or _is_global(old, "ld"))

    def _walls(self, places: Iterable[int]) -> dict[int, int]:
        """For each, how many instructions that order memory precede it.

        Arithmetic may pass none either, since a `wgmma`'s results arrive only with its wait.
        """
        walls, count = {}, 0
        for place in places:
            count += bool(effects(self._old[place]) & (Effect.ORDERED | Effect.ASYNCHRONOUS))
            walls[place] = count
        return walls

    def _data(self, place: int) -> tuple[Sum, Register] | None:
        """The address and the register of an access that moves just that register's bits."""
        access = self._old[place]
        if access.guard or not (_is_global(access, "ld") or _is_global(access, "st")):
            return None
        match access.operands[::-1] if access.opcode == "ld" else access.operands:
            case Address(Register() as base, offset), Register() as data if integer_bits(
                base
            ) == 64 and type_bits(data.type) == 8 * access_bytes(access.modifiers):
                return self._sums.held(place, base).plus(Sum(offset)), data
        return None


def _writers(instructions: Mapping[int, Instruction]) -> dict[int, _Writers]:
    """Writes are chained too, so the last write of each register stays the last."""
    last: dict[Register, int] = {}
    found = {}
    for place, instruction in instructions.items():
        reads, writes, _ = accesses(instruction)
        found[place] = {register: last.get(register) for register in (*reads, *writes)}
        last.update(dict.fromkeys(writes, place))
    return found


def _is_global(access: Instruction, opcode: str) -> bool:
    is_plain = effects(access) in (Effect.READS_MEMORY, Effect.WRITES_MEMORY)
    return access.opcode == opcode and "global" in access.modifiers and is_plain


def _is_plain_move(move: Instruction, size: int) -> bool:
    return (move.opcode, move.modifiers, move.guard) == ("mov", (f"b{8 * size}",), None)


def _spelling(instruction: Instruction) -> object:
    return without_mark(replace(instruction, line=0, location=None))
