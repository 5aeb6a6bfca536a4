"""The two ways in which a check ends: the thing was found, or it was not."""

from collections.abc import Iterable
from pathlib import Path

from regwise.model.diagnosis import Check, Problem
from regwise.model.errors import RegwiseError
from regwise.toolchain.tools import Tool, find_tool


def found(
    name: str, version: str | None, what: Path | str | None, problems: Iterable[Problem]
) -> Check:
    listed = tuple(problems)
    return Check(
        name=name,
        status="problem" if listed else "ok",
        version=version,
        found=None if what is None else str(what),
        problems=listed,
    )


def missing(name: str, error: RegwiseError, prevents: str) -> Check:
    problem = Problem(
        message=error.message, prevents=prevents, help=error.help or "", detail=error.detail
    )
    return Check(name=name, status="missing", problems=(problem,))


def tool_if_found(name: str) -> Tool | None:
    """For a check that compares with another tool, whose own check reports its absence."""
    try:
        return find_tool(name)
    except RegwiseError:
        return None
