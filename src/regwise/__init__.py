"""See what holds a CUDA kernel's registers, and tune it without changing the program."""

# The launcher imports this file on every compile, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from regwise.analysis.explain import explain as explain
    from regwise.comparison.check import check as check
    from regwise.comparison.diff import diff as diff
    from regwise.delivery.apply import apply as apply
    from regwise.diagnosis.checks import doctor as doctor
    from regwise.fitting.fit import fit as fit
    from regwise.fitting.split import split as split
    from regwise.frameworks.tune import tune as tune
    from regwise.frameworks.tuned import Tuned as Tuned
    from regwise.hardware.occupancy import occupancy as occupancy
    from regwise.listing.show import show as show
    from regwise.model.errors import RegwiseError as RegwiseError
    from regwise.scanning.scan import scan as scan
    from regwise.tuning.record import record as record

# Each public name, with the module that defines it. Add a name here, above and in docs/api.md.
_PUBLIC = {
    "RegwiseError": "regwise.model.errors",
    "Tuned": "regwise.frameworks.tuned",
    "apply": "regwise.delivery.apply",
    "check": "regwise.comparison.check",
    "diff": "regwise.comparison.diff",
    "doctor": "regwise.diagnosis.checks",
    "explain": "regwise.analysis.explain",
    "fit": "regwise.fitting.fit",
    "occupancy": "regwise.hardware.occupancy",
    "record": "regwise.tuning.record",
    "scan": "regwise.scanning.scan",
    "show": "regwise.listing.show",
    "split": "regwise.fitting.split",
    "tune": "regwise.frameworks.tune",
}
__all__ = list(_PUBLIC)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_PUBLIC[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_PUBLIC} - {"TYPE_CHECKING"})
