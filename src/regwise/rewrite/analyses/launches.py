"""What a kernel reads of its launch, and whether an assumption about that fits the kernel."""

from collections.abc import Iterable

from regwise.model.errors import PlanError
from regwise.model.passes import Launches
from regwise.ptx.arguments import ArgumentReads, Slot
from regwise.ptx.linear import integer_bits, is_on_integers
from regwise.ptx.syntax import Function, Special, leaves

SIZES = tuple(f"%{stem}.{axis}" for stem in ("ntid", "nctaid") for axis in "xyz")


def integer_slots(kernel: Function) -> list[Slot]:
    """Those that it reads as integers or pointers."""
    arguments = ArgumentReads(kernel)
    reads = (arguments.of(i).items() for i in kernel.instructions if is_on_integers(i))
    return sorted({slot for read in reads for register, slot in read if integer_bits(register)})


def specials_read(kernel: Function) -> set[str]:
    operands = (operand for instruction in kernel.instructions for operand in instruction.operands)
    return {leaf.name for leaf in leaves(operands) if isinstance(leaf, Special)}


def cases_of(kernel: Function, settings: Launches) -> list[dict[str, int]]:
    """The value of each input in each case. With no inputs there is one case."""
    if settings.inputs and not settings.cases:
        raise PlanError("the plan names inputs, and gives no values for them")
    cases = settings.cases or ((),)
    _require(settings.inputs, {*map(str, integer_slots(kernel)), *SIZES})
    return [dict(zip(settings.inputs, values, strict=True)) for values in cases]


def require_pointers(kernel: Function, names: Iterable[str]) -> list[Slot]:
    _require(names, {str(slot) for slot in integer_slots(kernel) if slot.size == 8})
    return list(map(Slot.named, names))


def _require(names: Iterable[str], known: set[str]) -> None:
    if missing := [name for name in names if name not in known]:
        raise PlanError(f"it reads no such argument or launch size as `{missing[0]}`")
