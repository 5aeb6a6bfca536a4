"""Every pass, in the order in which a plan runs them."""

from collections.abc import Callable, Iterable
from typing import Any

from regwise.model.passes import (
    Coalesce,
    Divide,
    Outline,
    Park,
    Pass,
    Pin,
    Prefetch,
    Promote,
    Recompute,
    Reload,
    Restrict,
    Share,
    Specialise,
    Tabulate,
    Unreached,
    Widen,
)
from regwise.rewrite.passes.coalesce import coalesce
from regwise.rewrite.passes.divide import divide
from regwise.rewrite.passes.outline import outline
from regwise.rewrite.passes.park import park
from regwise.rewrite.passes.pin import pin
from regwise.rewrite.passes.prefetch import prefetch
from regwise.rewrite.passes.promote import promote
from regwise.rewrite.passes.recompute import recompute
from regwise.rewrite.passes.reload import reload
from regwise.rewrite.passes.restrict import restrict
from regwise.rewrite.passes.share import share
from regwise.rewrite.passes.specialise import specialise
from regwise.rewrite.passes.tabulate import tabulate
from regwise.rewrite.passes.unreached import unreached
from regwise.rewrite.passes.widen import widen
from regwise.rewrite.subject import Rewritten, Subject

# Passes that raise pressure come before those that lower it, and of these the cheapest is first.
PASSES: dict[type, Callable[[Subject, Any], Rewritten]] = {
    Restrict: restrict,
    Unreached: unreached,
    Specialise: specialise,
    Promote: promote,
    Coalesce: coalesce,
    Widen: widen,
    Prefetch: prefetch,
    Share: share,
    Divide: divide,
    Outline: outline,
    Pin: pin,
    Recompute: recompute,
    Reload: reload,
    Park: park,
    Tabulate: tabulate,
}


def run_pass(subject: Subject, settings: Pass) -> Rewritten:
    """Raises PlanError, with the reason, if the pass finds nothing that it may do."""
    return PASSES[type(settings)](subject, settings)


def in_order(passes: Iterable[Pass]) -> tuple[Pass, ...]:
    order = list(PASSES)
    return tuple(sorted(passes, key=lambda settings: order.index(type(settings))))
