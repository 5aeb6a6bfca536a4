"""The outcome of `check`, for the terminal."""

from rich.text import Text

from regwise.model.check import Check
from regwise.render.console import stdout
from regwise.render.terminal.causes import print_account, print_heading
from regwise.render.terminal.page import print_notes
from regwise.render.words.check import HOW_TO_ACCEPT, MOST_FAILURES, describe_outcome


def print_check(check: Check) -> None:
    for failure in check.failures[:MOST_FAILURES]:
        print_heading("fail", "bold red", failure.short_name, f"{failure.arch}, in {failure.file}")
        print_account(
            failure.summary, [each.message for each in failure.violations], failure.causes or ()
        )
        print_notes(failure.notes, indent=2)
        stdout.print()
    if (more := len(check.failures) - MOST_FAILURES) > 0:
        stdout.print(Text(f"and {more:,} more; --json has them all\n", "dim"))
    print_notes(check.notes)
    stdout.print(Text(describe_outcome(check), "bold green" if check.passed else "bold red"))
    if check.failures:
        stdout.print(Text.assemble(("help: ", "cyan"), HOW_TO_ACCEPT))
