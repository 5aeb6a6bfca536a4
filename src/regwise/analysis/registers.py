"""Virtual, live and allocated registers, and why this kernel's three counts differ."""

from typing import NamedTuple

from regwise.analysis.places import Places
from regwise.analysis.values import Values
from regwise.binary.cubin import Resources
from regwise.hardware.architectures import MAX_THREAD_REGISTERS, REGISTER_GRANULARITY
from regwise.model.report import Registers
from regwise.ptx.calls import CallGraph
from regwise.ptx.pressure import peak_pressure
from regwise.ptx.registers import virtual_registers
from regwise.ptx.syntax import Function, Module
from regwise.sass.program import Program
from regwise.sass.registers import GENERAL
from regwise.toolchain.demangle import short_name

_RESERVED = 2
"""ptxas asks for this many beyond the highest register that the code names."""
_FREE = 32
"""With this many, registers limit the resident warps of no architecture."""
_WHY_TRADED = "Allocated is what each warp starts with; setmaxnreg then moves registers among them."


class Virtual(NamedTuple):
    declared: int
    used: int


def count_in_ptx(module: Module, name: str, places: Places) -> Registers:
    """For PTX that cannot be assembled. The peak is that of the function that needs most."""
    functions = with_callees(module, name)
    virtual = count_virtual(functions)
    peaks = ((peak_pressure(function), function) for function in functions)
    pressure, function = max(peaks, key=lambda peak: peak[0].registers)
    line = pressure.instruction.line if pressure.instruction else None
    estimate = "The peak is the PTX's own, without predicates and constants: only an estimate."
    return Registers(
        virtual=virtual.declared,
        live=pressure.registers,
        peak=places.in_ptx(short_name(function.name), line, pressure.loop_depth) if line else None,
        why="\n".join(filter(None, [_why_virtual(virtual, pressure.registers), estimate])),
    )


def count_in_machine_code(
    values: Values,
    virtual: Virtual | None,
    resources: Resources,
    places: Places,
    *,
    spilled: bool,
) -> Registers:
    live = values.count_at(values.peak)
    named = max((held & GENERAL).bit_length() for each in values.in_use.values() for held in each)
    trades = any(step.instruction.opcode == "USETMAXREG" for step in values.steps())
    reasons = [
        _why_peak(values, virtual, live),
        _why_spilled(resources) if spilled and not trades else None,
        _WHY_TRADED if trades else _why_allocated(values.program, resources, live, named),
    ]
    return Registers(
        virtual=virtual.declared if virtual else None,
        live=live,
        allocated=resources.registers,
        cap=resources.register_cap,
        peak=places.of_step(values.peak),
        why="\n".join(filter(None, reasons)) or None,
    )


def with_callees(module: Module, name: str) -> list[Function]:
    graph = CallGraph(module)
    names = [name]
    for caller in names:
        names += [callee for callee in graph.callees(caller) if callee not in names]
    declared = (item for name in names for item in graph.declarations.get(name, ()))
    return [item for item in declared if isinstance(item, Function) and item.body]


def count_virtual(functions: list[Function]) -> Virtual:
    counts = [virtual_registers(function) for function in functions]
    return Virtual(sum(c.total for c in counts), sum(sum(c.used.values()) for c in counts))


def _why_peak(values: Values, virtual: Virtual | None, live: int) -> str | None:
    function = values.peak.body.function
    where = f"The peak is in {short_name(function.name)}"
    if function.symbol in values.program.unreached:
        return f"{where}, which it never calls: ptxas counts a function whose address is taken."
    is_counted = values.graph and function.name in values.graph.function_names
    if virtual and virtual.used <= live and not (is_counted or function.is_library_routine):
        return f"{where}, whose PTX is not counted."
    return _why_virtual(virtual, live) if virtual else None


def _why_virtual(virtual: Virtual, live: int) -> str | None:
    if virtual.used == 0:
        return None
    if virtual.used <= live < virtual.declared:
        return f"The PTX declares more registers than the {virtual.used:,} that it uses."
    if virtual.used <= live:
        return "A 64-bit value is one register in PTX and two in machine code."
    reuse = "machine code reuses a register once its value is dead."
    if 2 * virtual.used <= virtual.declared:
        return f"The PTX uses only {virtual.used:,} of its registers, and {reuse}"
    return f"PTX gives every value its own register; {reuse}"


def _why_spilled(resources: Resources) -> str:
    cap = resources.register_cap or MAX_THREAD_REGISTERS
    if resources.registers <= cap - REGISTER_GRANULARITY:
        return "ptxas chose to spill rather than take more."
    if resources.register_cap is None:
        return f"More were needed than the {cap} that a thread can have, so the rest spilled."
    return f"More were needed than the cap of {cap}, so the rest spilled."


def _why_allocated(program: Program, resources: Resources, live: int, named: int) -> str | None:
    allocated = resources.registers
    if named > allocated:
        return "A callee needs more than is allocated so far; the linker will raise the count."
    reserved = min(allocated - named, _RESERVED)
    unnamed = allocated - named - reserved
    callees = (call.callee and program.bodies[call.callee] for call in program.calls)
    if any(not body or body.has_frame or not body.function.is_private_copy for body in callees):
        parts = [(named - live + unnamed, "left by the calling convention")]
    else:
        gaps = "lost to alignment and fragmentation"
        if allocated <= _FREE:
            gaps = "left as gaps, since so few cost no occupancy"
        parts = [(named - live, gaps), (unnamed, "never used")]
    words = [f"{count} {what}" for count, what in [(reserved, "reserved"), *parts] if count]
    return f"Allocated is the peak plus {' and '.join(words)}." if words else None
