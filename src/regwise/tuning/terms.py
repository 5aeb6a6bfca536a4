"""What the user asked of the search, in a form that can be sent to another machine."""

from msgspec import Struct

from regwise.model.errors import RegwiseError


class Terms(Struct, frozen=True, kw_only=True):
    budget: float
    tolerance: float | None
    assume: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.budget < float("inf"):
            raise RegwiseError(f"the budget cannot be {self.budget} s", "give a positive number")
        if self.tolerance is not None and not 0 < self.tolerance < 1:
            raise RegwiseError(f"the tolerance cannot be {self.tolerance}", "give one such as 1e-6")
