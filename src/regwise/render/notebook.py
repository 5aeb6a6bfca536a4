"""Reports in Jupyter: what the terminal would show, as HTML in which all text is escaped."""

import html
from collections.abc import Callable
from typing import Any

from regwise.model.check import Check
from regwise.model.diff import Diff
from regwise.model.fit import Fit
from regwise.model.listing import Listing
from regwise.model.report import Report
from regwise.model.scan import Scan
from regwise.model.verdict import Tuning, Verdict
from regwise.render.console import printed_as_html
from regwise.render.terminal.check import print_check
from regwise.render.terminal.diff import print_diff
from regwise.render.terminal.explain.report import print_report
from regwise.render.terminal.fit import print_fit
from regwise.render.terminal.scan import print_scan
from regwise.render.terminal.show.listing import print_listing
from regwise.render.terminal.tuning import print_tuning, print_verdict

_PRINTERS: dict[type, Callable[[Any], None]] = {
    Report: print_report,
    Listing: print_listing,
    Fit: print_fit,
    Diff: print_diff,
    Check: print_check,
    Scan: print_scan,
    Tuning: print_tuning,
    Verdict: print_verdict,
}


def to_html(record: object) -> str:
    if isinstance(record, Listing) and record.ptx is not None:
        return f"<pre>{html.escape(record.ptx)}</pre>"
    return printed_as_html(lambda: _PRINTERS[type(record)](record))
