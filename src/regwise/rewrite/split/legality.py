"""Why a kernel may not be cut at a place.

A cut makes every thread wait there for all the others, and then takes away whatever a block or a
thread owns: shared memory, local memory, and the addresses of those and of the parameters.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from regwise.ptx.calls import CallGraph, call_target
from regwise.ptx.effects import Effect, effects, is_known
from regwise.ptx.syntax import (
    Function,
    Instruction,
    Module,
    Register,
    Special,
    Symbol,
    Variable,
    leaves,
)
from regwise.rewrite.analyses.boundaries import Boundaries

_OWNED = ("shared", "local", "param")
_SPACES = frozenset({*_OWNED, "global", "const"})
_SAME_IN_BOTH = ("%tid", "%ntid", "%ctaid", "%nctaid", "%lane", "%dynamic_smem_size")
_HARMLESS_CALLS = frozenset({"vprintf", "__assertfail", "malloc", "free"})
_CLUSTER_DIRECTIVES = ("explicitcluster", "reqnctapercluster", "maxclusterrank")
_OPCODES = {
    "alloca": "it allocates on the stack at run time",
    "griddepcontrol": "it may overlap the launches before and after it",
    "mapa": "it runs in clusters, whose blocks share memory",
    "mbarrier": "it uses asynchronous barriers",
}
_SHORT_ENDING = 32
_SHARE_OF_ENDINGS = 0.1


def why_unsplittable(module: Module, kernel: Function) -> str | None:
    graph = CallGraph(module)
    needed = graph.needed_by(kernel.name)
    bodies = {function.name: function for function in module.functions if function.name in needed}
    external = (i.name for i in module.items if isinstance(i, Function) and i.name in needed)
    if any(map(graph.uses_function_pointers, needed)):
        return "it uses function pointers, which mean nothing in another kernel"
    if unseen := [name for name in external if name not in bodies.keys() | _HARMLESS_CALLS]:
        return f"it calls {unseen[0]}, whose code is not in this file"
    if any(kernel.directive(name) is not None for name in _CLUSTER_DIRECTIVES):
        return _OPCODES["mapa"]
    if any(
        isinstance(s, Variable) and (s.space, s.scope) == ("param", 0) for s in kernel.statements
    ):
        return "it declares a call's arguments apart from the call"
    reasons = (_objection(i) for function in bodies.values() for i in function.instructions)
    return next(filter(None, reasons), None)


def _objection(instruction: Instruction) -> str | None:
    opcode = instruction.opcode
    if not is_known(instruction):
        return f"regwise does not know what `{opcode}` does"
    if opcode != "call" and Effect.ASYNCHRONOUS in effects(instruction):
        return f"it has asynchronous instructions (`{opcode}`)"
    for name in (leaf.name for leaf in leaves(instruction.operands) if isinstance(leaf, Special)):
        if name.startswith("%envreg"):
            return "it is written for a cooperative launch"
        if not name.startswith(_SAME_IN_BOTH):
            return f"it reads {name}, which a second launch need not repeat"
    return _OPCODES["mapa"] if "cluster" in instruction.modifiers else _OPCODES.get(opcode)


class Legality:
    """For a kernel to which `why_unsplittable` has no objection."""

    def __init__(self, module: Module, code: Boundaries) -> None:
        self._code = code
        self._graph = CallGraph(module)
        self._bodies = {function.name: function for function in module.functions}
        self._by_callee: dict[str, set[str]] = {}
        self._shared = {v.name for v in module.variables if v.space == "shared"}
        self._owned = {Symbol(name): "shared" for name in self._shared} | {
            Symbol(v.name, v.scope): v.space
            for v in (*code.kernel.params, *code.kernel.statements)
            if isinstance(v, Variable) and v.space in _OWNED and (v.space != "param" or not v.scope)
        }
        self._addresses = self._find_addresses()
        found: dict[str, list[int]] = defaultdict(list)
        for place in code.order:
            for trait in self._traits_at(place):
                found[trait].append(place)
        self.exiting_calls = found["exit"]
        self._polls = any(map(code.in_loop, found["poll"])) or bool(found["wait"])
        self._collectives = found["collective"]
        self._irregular = {*found["irregular"], *filter(code.in_loop, self._collectives)}
        self._sides = {
            trait: _Sides(code, found[trait]) for trait in (*_OWNED, "any", "collective")
        }
        stuck = {
            register: 1
            for register in code.uses
            if register not in code.recipes
            and (register in code.frozen or register.scope or "." in register.type)
        }
        self._stuck = code.live_totals(stuck)
        moving = dict.fromkeys(self._addresses.keys() - code.recipes.keys(), 1)
        self._moving = code.live_totals(moving)
        self._looped = sum(1 << block for block in code.outer_loop)
        fusing = {code.block_of[place] for r in code.frozen for place in code.uses.get(r, ())}
        self._fusing = sum(1 << block for block in fusing)
        self._by_block: dict[int, str | None] = {}

    def objection(self, place: int) -> str | None:
        """To follow "there"."""
        code, sides = self._code, self._sides
        if self._polls:
            return "one thread may be waiting in a loop for another, which a cut could hold up"
        if code.in_loop(place):
            return "it is inside a loop"
        if (block := code.block_of[place]) not in self._by_block:
            self._by_block[block] = self._bypass(block)
        if self._by_block[block]:
            return self._by_block[block]
        for space in _OWNED:
            if sides[space].before(place) and (
                sides[space].after(place) or sides["any"].after(place)
            ):
                what = "a parameter's address" if space == "param" else f"{space} memory"
                return f"{what} may be in use on both sides"
        if sides["collective"].after(place) and not self._all_have_met(place):
            return (
                "threads on one side may be waiting for those on the other, at a barrier or shuffle"
            )
        if self._moving[place]:
            return "an address in shared or local memory is live"
        if not code.is_open[place]:
            return "it is inside a call, or an operation of several instructions"
        if self._stuck[place]:
            return "a product that ptxas may fuse with a later sum, or a vector register, is live"
        return None

    def _bypass(self, block: int) -> str | None:
        """A path that misses the cut must soon end. Both halves get an ending that it shares."""
        code = self._code
        missed = ~(code.reaching[block] | code.dominated[block])
        shared = code.reached[block] & missed
        is_short = (
            not missed & self._looped
            and code.size(missed) <= max(_SHORT_ENDING, _SHARE_OF_ENDINGS * len(code.order))
            and code.size(shared) <= _SHORT_ENDING
        )
        # With fewer ways into the ending, ptxas could fuse a product that it could not before.
        is_legal = is_short and not shared & self._fusing
        return None if is_legal else "it is in a branch that some threads go round"

    def _all_have_met(self, cut: int) -> bool:
        """Threads that run the same collectives in the same order meet each other at each."""
        code = self._code
        block = code.block_of[cut]
        return all(
            code.dominates(place, cut) and place not in self._irregular
            for place in self._collectives
            if (place < cut if code.block_of[place] == block else not code.dominates(cut, place))
        )

    def _find_addresses(self) -> dict[Register, set[str]]:
        code = self._code
        spaces: dict[Register, set[str]] = {}
        pending = [place for place in code.order if self._named(code.instructions[place])]
        while pending:
            instruction, access = code.instructions[place := pending.pop()], code.accesses[place]
            found = self._named(instruction).union(*(spaces.get(r, ()) for r in access.reads))
            for register in () if effects(instruction) & Effect.MEMORY else access.writes:
                if not found <= spaces.get(register, set()):
                    spaces.setdefault(register, set()).update(found)
                    pending += code.uses[register]
        return spaces

    def _named(self, instruction: Instruction) -> set[str]:
        symbols = (leaf for leaf in leaves(instruction.operands) if isinstance(leaf, Symbol))
        return {self._owned[symbol] for symbol in symbols if symbol in self._owned}

    def _traits_at(self, place: int) -> set[str]:
        instruction = self._code.instructions[place]
        if effects(instruction) is Effect.NONE:
            return set()
        if instruction.opcode == "call":
            target = call_target(instruction)
            assert isinstance(target, Symbol)
            traits = self._traits_of_callee(target.name)
        else:
            traits = set(_traits(instruction)) - {"exit"}
        addresses = (self._addresses.get(r, ()) for r in self._code.accesses[place].reads)
        spaces = self._named(instruction).union(*addresses)
        return traits | (spaces - {"param"} if instruction.opcode == "ld" else spaces)

    def _traits_of_callee(self, name: str) -> set[str]:
        if name not in self._by_callee:
            traits = self._by_callee[name] = {"any"} if name not in self._bodies else set()
            for used in self._graph.needed_by(name):
                if used in self._shared:
                    traits.add("shared")
                elif used in self._bodies:
                    body = self._bodies[used]
                    traits.update(t for i in body.instructions for t in _traits(i))
                    declared = (s.space for s in body.statements if isinstance(s, Variable))
                    traits.update({"shared"}.intersection(declared))
            # Its local memory is its own, unless it was given an address in its caller's.
            renamed = {"local": "any", "poll": "wait"}
            traits.update([renamed[each] for each in renamed if each in traits])
            traits.discard("local")
            traits.update(["irregular"] * ("collective" in traits))
        return self._by_callee[name]


def _traits(instruction: Instruction) -> Iterator[str]:
    """A space that it accesses, or `any`; and what it does to other threads."""
    opcode, effect = instruction.opcode, effects(instruction)
    words = {word.partition("::")[0] for word in instruction.modifiers}
    if opcode == "call":
        return
    if opcode == "exit":
        yield "exit"
    is_barrier = opcode in ("bar", "barrier")
    if Effect.COLLECTIVE in effect:
        yield "collective"
        counts_threads = is_barrier and len(instruction.operands) > 1 + 2 * ("red" in words)
        if instruction.guard or counts_threads:
            yield "irregular"
    if effect & Effect.MEMORY and not is_barrier:
        if Effect.ORDERED in effect and opcode not in ("st", "red") and "local" not in words:
            yield "poll"
        if opcode not in ("fence", "membar", "tex", "tld4", "txq", "suld", "sust", "suq", "sured"):
            yield from words & {"shared", "local"} if words & _SPACES else ("any",)


class _Sides:
    """Whether any of some places is in the half before a cut, or in the half after it."""

    def __init__(self, code: Boundaries, places: Iterable[int]) -> None:
        self._code = code
        self._spans: dict[int, tuple[int, int]] = {}
        for place in places:
            block = code.block_of[place]
            self._spans[block] = self._spans.get(block, (place,))[0], place
        self._blocks = sum(1 << block for block in self._spans)

    def before(self, cut: int) -> bool:
        block = self._code.block_of[cut]
        is_earlier = block in self._spans and self._spans[block][0] < cut
        return is_earlier or bool(self._blocks and self._blocks & ~self._code.dominated[block])

    def after(self, cut: int) -> bool:
        block = self._code.block_of[cut]
        is_later = block in self._spans and self._spans[block][1] >= cut
        return is_later or bool(self._blocks & self._code.reached[block])
