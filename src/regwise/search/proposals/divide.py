"""Ways to straighten a kernel's divisions and library functions."""

from regwise.build.variants import Builder
from regwise.model.passes import Divide
from regwise.ptx.control_flow import ControlFlow
from regwise.rewrite.dividing.prediction import predict_branches
from regwise.rewrite.dividing.quotients import is_division

_FEW, _MANY = 3, 8


def divides(builder: Builder) -> list[Divide]:
    """Up to three, the likeliest first. The pass may still decline one."""
    flow = ControlFlow(builder.function)
    divisions, branches = sum(map(is_division, flow.instructions)), len(predict_branches(flow))
    if not divisions and branches < 2:
        return []
    found = [Divide(group=_FEW)]
    if divisions + branches > _FEW:
        found.append(Divide(group=_MANY))
    if divisions and branches:
        # In case a branch that looks rare is not.
        found.append(Divide(group=_FEW, branches=False))
    return found
