"""What a thread has besides its registers, and what it may be waiting for."""

from collections import Counter
from collections.abc import Collection, Iterable

from regwise.checker.claim import UnprovenError
from regwise.checker.fragile import APPROXIMATE, fragile_registers
from regwise.checker.paths import Paths
from regwise.ptx.calls import CallGraph, call_target
from regwise.ptx.effects import Effect, accesses, effects, is_known
from regwise.ptx.syntax import Instruction, Module, Register, Special, Symbol, Variable, leaves

_REPEATED = ("%tid", "%ntid", "%ctaid", "%nctaid", "%lane", "%dynamic_smem_size")
_SYSTEM_CALLS = ("vprintf", "__assertfail", "malloc", "free")
_TIED_TO_THE_LAUNCH = ("alloca", "griddepcontrol", "mapa", "mbarrier")
_WITHOUT_ADDRESS = ("bar", "barrier", "fence", "membar", "tex", "tld4", "txq")
_LOST = ("shared", "local", "param")


class Hazards:
    def __init__(self, module: Module, paths: Paths) -> None:
        self._paths = paths
        self._graph = CallGraph(module)
        self._bodies = {function.name: function for function in module.functions}
        self._module = module
        self._callees: dict[object, list[Instruction]] = {}
        kernel = paths.function
        declared = [s for s in kernel.statements if isinstance(s, Variable)]
        if any((v.space, v.scope) == ("param", 0) for v in declared):
            raise UnprovenError("a call's arguments may be lost at the cut")
        if any(variable.space == "global" for variable in declared):
            raise UnprovenError("each half would have a global variable of its own")
        if any("cluster" in directive.name for directive in kernel.directives):
            raise UnprovenError("the kernel runs in clusters")
        self._spaces = {
            Symbol(v.name, v.scope): v.space
            for v in (*module.variables, *kernel.params, *declared)
            if v.space in _LOST and not (v.space == "param" and v.scope)
        }
        for name in self._graph.needed_by(kernel.name):
            self._require_plain(name)
        self._addresses: dict[Register, set[str]] = {}
        self.fragile = fragile_registers(paths.code)
        while self._spread():
            pass

    def run_by(self, instruction: Instruction) -> list[Instruction]:
        """For a call, everything that it may run."""
        target = call_target(instruction) if instruction.opcode == "call" else None
        if not isinstance(target, Symbol):
            return [instruction]
        if target not in self._callees:
            names = (name for name in self._graph.needed_by(target.name) if name in self._bodies)
            self._callees[target] = [i for name in names for i in self._bodies[name].instructions]
        return self._callees[target]

    def prove_none(self, cut: int, passed: Collection[Register]) -> None:
        paths = self._paths
        first, second = paths.reach([0], avoid=cut), paths.reach([cut])
        before, after = (set[str]().union(*map(self._touched, half)) for half in (first, second))
        if lost := [s for s in _LOST if s in before and not after.isdisjoint((s, "generic"))]:
            raise UnprovenError(f"{lost[0]} memory may be live at the cut")
        if not self._addresses.keys().isdisjoint(passed):
            raise UnprovenError("an address that belongs to the first launch is passed")
        in_both = (r for place in first & second for r in accesses(paths.code[place]).reads)
        if not self.fragile.isdisjoint((*passed, *in_both)):
            raise UnprovenError("the cut could change which products are fused")
        if not self._foldable().isdisjoint(passed):
            raise UnprovenError("a constant that an approximation may read is passed")
        if any(self._repeats(p) for p in first | second if any(map(_polls, self._run_at(p)))):
            raise UnprovenError("a thread may wait in a loop for one that the cut holds up")
        if any(self._collectives(second)):
            for place in self._collectives(first):
                if not self._is_met_by_all(place, cut):
                    raise UnprovenError("a barrier or shuffle may pair with one across the cut")

    def _run_at(self, place: int) -> list[Instruction]:
        return self.run_by(self._paths.code[place])

    def _repeats(self, place: int) -> bool:
        paths = self._paths
        return paths.code[place].opcode == "call" or place in paths.reach(paths.next[place])

    def _collectives(self, places: Iterable[int]) -> list[int]:
        return [
            place
            for place in places
            if any(
                i.opcode != "call" and Effect.COLLECTIVE in effects(i) for i in self._run_at(place)
            )
        ]

    def _is_met_by_all(self, place: int, cut: int) -> bool:
        instruction = self._paths.code[place]
        most_operands = 3 if "red" in instruction.modifiers else 1
        is_partial = instruction.opcode.startswith("bar") and instruction.operands[most_operands:]
        if instruction.guard or is_partial or self._repeats(place):
            return False
        return cut not in self._paths.reach([0], avoid=place)

    def _require_plain(self, name: str) -> None:
        if self._graph.uses_function_pointers(name):
            raise UnprovenError("the kernel uses function pointers")
        if name not in self._bodies:
            if name not in (*_SYSTEM_CALLS, *(v.name for v in self._module.variables)):
                raise UnprovenError(f"what {name} does is not known")
            return
        for each in self._bodies[name].instructions:
            specials = (leaf.name for leaf in leaves(each.operands) if isinstance(leaf, Special))
            if (
                not is_known(each)
                or (each.opcode != "call" and Effect.ASYNCHRONOUS in effects(each))
                or each.opcode in _TIED_TO_THE_LAUNCH
                or "cluster" in each.modifiers
                or not all(special.startswith(_REPEATED) for special in specials)
            ):
                raise UnprovenError(f"`{each.opcode}` may depend on there being one launch")

    def _spread(self) -> bool:
        """One round of following addresses. True if it found more."""
        before = sum(map(len, self._addresses.values()))
        for instruction in self._paths.code:
            if not effects(instruction) & Effect.MEMORY and (
                found := self._pointed_into(instruction)
            ):
                for register in accesses(instruction).writes:
                    self._addresses.setdefault(register, set()).update(found)
        return before < sum(map(len, self._addresses.values()))

    def _foldable(self) -> set[Register]:
        """Constants, if there is an approximation: ptxas folds one to other bits than the GPU's."""
        code = self._paths.code
        if all(APPROXIMATE.isdisjoint(instruction.modifiers) for instruction in code):
            return set()
        writers = Counter(register for each in code for register in accesses(each).writes)
        constants: set[Register] = set()
        for instruction in code:
            reads, writes, _ = accesses(instruction)
            names = (isinstance(leaf, Special | Symbol) for leaf in leaves(instruction.operands))
            if constants.issuperset(reads) and not effects(instruction) and not any(names):
                constants.update(register for register in writes if writers[register] == 1)
        return constants

    def _pointed_into(self, instruction: Instruction) -> set[str]:
        found = set()
        for leaf in leaves(instruction.operands):
            if isinstance(leaf, Register):
                found |= self._addresses.get(leaf, set())
            elif isinstance(leaf, Symbol) and leaf in self._spaces:
                found.add(self._spaces[leaf])
        return found

    def _touched(self, place: int) -> set[str]:
        """The spaces that it accesses or gives away an address in; `generic` for any."""
        instruction = self._paths.code[place]
        if not effects(instruction) & Effect.MEMORY:
            return set()
        reading = Instruction(
            "mov", (), instruction.operands[instruction.opcode in ("ld", "atom") :]
        )
        found = self._pointed_into(reading) - ({"param"} if instruction.opcode == "ld" else set())
        target = call_target(instruction)
        if instruction.opcode != "call" or not isinstance(target, Symbol):
            return found | _accessed(instruction)
        for name in self._graph.needed_by(target.name):
            declared = self._bodies[name].statements if name in self._bodies else ()
            if self._spaces.get(Symbol(name)) == "shared" or any(
                isinstance(each, Variable) and each.space == "shared" for each in declared
            ):
                found.add("shared")
        inside = set[str]().union(*map(_accessed, self.run_by(instruction)))
        is_blind = "local" in inside or target.name not in self._bodies
        return found | (inside - {"local"}) | ({"generic"} if is_blind else set())


def _accessed(instruction: Instruction) -> set[str]:
    opcode = instruction.opcode
    if not effects(instruction) & Effect.MEMORY or opcode in (*_WITHOUT_ADDRESS, "call"):
        return set()
    words = {word.partition("::")[0] for word in instruction.modifiers}
    if opcode.startswith("su") or words & {"global", "const", "param"}:
        return set()
    return words & {"shared", "local"} or {"generic"}


def _polls(instruction: Instruction) -> bool:
    """Whether it may see, or make way for, another thread's write."""
    effect = effects(instruction)
    if instruction.opcode in ("st", "red", "bar", "barrier", "call"):
        return False
    return (
        Effect.ORDERED in effect
        and bool(effect & Effect.MEMORY)
        and "local" not in instruction.modifiers
    )
