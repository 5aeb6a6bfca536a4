"""One report on a file that is built for several architectures."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from regwise.analysis.ranking import FEW_KERNELS
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.model.report import KernelReport, Report


def for_each_architecture(
    request: Request, arches: Sequence[str], report_on: Callable[..., Report], *, overview: bool
) -> Report:
    """In the order of the flags. An overview of many reads code only for the first.

    A kernel may exist for only some of them, so it is an error only if all fail.
    """
    reports: list[Report] = []
    failures: dict[str, RegwiseError] = {}
    for arch in arches:
        is_many = bool(reports) and len(reports[0].kernels) * len(arches) > FEW_KERNELS
        try:
            own = replace(request, arch=arch)
            reports.append(report_on(own, overview=overview, in_outline=overview and is_many))
        except RegwiseError as error:
            failures[arch] = error
    if not reports:
        raise failures[arches[0]]
    notes = [f"{arch} is left out: {e.message}; see --arch {arch}" for arch, e in failures.items()]
    kernels: list[KernelReport] = [kernel for report in reports for kernel in report.kernels]
    noted = (replace(kernel, notes=(*kernel.notes, *notes)) for kernel in kernels)
    return replace(reports[0], kernels=tuple(noted))
