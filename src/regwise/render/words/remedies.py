"""What a remedy gave when it was compiled, in words."""

from regwise.model.finding import Outcome
from regwise.render.words.units import counted


def describe_compiled(outcome: Outcome) -> str:
    parts = [f"{outcome.registers} registers"]
    if outcome.spill_store_bytes or outcome.spill_load_bytes:
        parts.append(f"spills {outcome.spill_store_bytes:,}/{outcome.spill_load_bytes:,} B st/ld")
    elif outcome.spill_store_bytes == 0:
        parts.append("no spills")
    if outcome.stack_bytes is not None:
        parts.append(f"{outcome.stack_bytes:,} B of stack" if outcome.stack_bytes else "no stack")
    if outcome.shared_bytes:
        parts.append(f"{outcome.shared_bytes:,} B shared")
    blocks = counted(outcome.blocks, "block")
    share = f"{outcome.warps / outcome.max_warps:.0%}"
    parts.append(f"{blocks} ({share})" if outcome.blocks else "cannot launch")
    return f"compiled, not timed: {', '.join(parts)}"
