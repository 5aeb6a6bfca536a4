"""The table of commands, and the one place where a failure becomes a message and an exit status."""

import functools
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from regwise.cli import (
    apply,
    check,
    diff,
    doctor,
    explain,
    fit,
    help,
    occupancy,
    record,
    scan,
    show,
    tune,
)
from regwise.model.errors import RegwiseError, in_words

# In the order of `--help`. A command is named after its function and described by its docstring.
# Every run imports all of these modules, so each imports what does the work inside its function.
COMMANDS: tuple[Callable[..., None], ...] = (
    explain.explain,
    show.show,
    fit.fit,
    record.record,
    tune.tune,
    apply.apply,
    scan.scan,
    diff.diff,
    check.check,
    occupancy.occupancy,
    doctor.doctor,
    help.help,
)

_ERROR_STATUS = 2


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_regwise)
    # Reading every command's options takes a tenth of the time of a quick one.
    named = [command for command in COMMANDS if [command.__name__] == sys.argv[1:2]]
    for command in named or COMMANDS:
        app.command()(_reporting_failures(command))
    app(fit.with_split_line(sys.argv[1:]), prog_name="regwise")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"regwise {version('regwise')}")
        raise typer.Exit


def _regwise(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """See what holds a CUDA kernel's registers, and tune it without changing the program."""


def _reporting_failures(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: object) -> None:
        try:
            try:
                command(**arguments)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            _discard_output()
            sys.exit(128 + signal.SIGPIPE)
        except OSError as error:
            _discard_output()
            _fail(in_words(error))
        except MemoryError:
            _fail(
                RegwiseError("memory ran out", "raise `ulimit -v`, or name fewer kernels with -k")
            )
        except RegwiseError as error:
            _fail(error)

    return run


def _discard_output() -> None:
    """Python flushes stdout once more as it exits, and would complain if that failed again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(error: RegwiseError) -> NoReturn:
    from regwise.render.console import print_error

    print_error(error)
    sys.exit(_ERROR_STATUS)
