"""What `regwise doctor` found in this machine."""

from typing import Literal

from msgspec import Struct


class Problem(Struct, frozen=True, kw_only=True):
    message: str
    prevents: str
    """What does not work while this stands."""
    help: str
    """The command that mends it, or the next step where no command can."""
    detail: str | None = None
    """Another program's own words."""


class Check(Struct, frozen=True, kw_only=True):
    name: str
    status: Literal["ok", "problem", "missing"]
    version: str | None = None
    """For the driver, the CUDA release it supports; for a GPU, its architecture."""
    found: str | None = None
    """A path, or a GPU's name."""
    problems: tuple[Problem, ...] = ()


class Diagnosis(Struct, frozen=True, kw_only=True):
    schema: int = 1
    checks: tuple[Check, ...]
