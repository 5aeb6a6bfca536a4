"""Occupancy and its steps, in words."""

from regwise.model.occupancy import Limit, Occupancy, Step
from regwise.render.words.units import counted

_LIMITS: dict[Limit, str] = {
    "warps": "the warps a multiprocessor holds",
    "blocks": "the blocks a multiprocessor holds",
    "registers": "registers",
    "shared": "shared memory",
    "barriers": "barriers",
}


def describe_occupancy(occupancy: Occupancy) -> str:
    """As `2 blocks of 8 warps (25%), limited by registers`."""
    if occupancy.blocks == 0:
        if occupancy.limit == "shared":
            return f"cannot launch: {occupancy.shared_bytes:,} B of shared memory is too much"
        return (
            f"cannot launch: {occupancy.registers} registers allow "
            f"at most {occupancy.largest_block} threads a block"
        )
    blocks = counted(occupancy.blocks, "block")
    warps = counted(occupancy.warps // occupancy.blocks, "warp")
    share = f"{blocks} of {warps} ({occupancy.warps / occupancy.max_warps:.0%})"
    if occupancy.warps == occupancy.max_warps:
        return share
    return f"{share}, limited by {_LIMITS[occupancy.limit]}"


def describe_steps(occupancy: Occupancy) -> list[tuple[str, str]]:
    """The steps that exist, as `("step up", "80 registers would fit 3 blocks")`."""
    rows = []
    if up := occupancy.step_up:
        rows.append(("step up", f"{_cuts(occupancy, up)} would fit {counted(up.blocks, 'block')}"))
    if (down := occupancy.step_down) and occupancy.register_ceiling:
        counts = f"{occupancy.register_ceiling + 1} to {down.registers} registers"
        rows.append(("step down", f"{counts} would fit {counted(down.blocks, 'block')}"))
    return rows


def _cuts(occupancy: Occupancy, step: Step) -> str:
    cuts = []
    if step.registers < occupancy.registers:
        cuts.append(f"{step.registers} registers")
    if step.shared_bytes < occupancy.shared_bytes:
        cuts.append(f"{step.shared_bytes:,} B of shared memory")
    return " and ".join(cuts)


def describe_share(occupancy: Occupancy) -> str:
    """For a table's cell: `25%`, or `no launch`."""
    return f"{occupancy.warps / occupancy.max_warps:.0%}" if occupancy.blocks else "no launch"
