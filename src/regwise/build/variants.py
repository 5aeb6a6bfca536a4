"""One kernel, built alone under one plan after another."""

from functools import cached_property, lru_cache
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from regwise.binary.cubin import Cubin, Resources
from regwise.build.fusions import with_fusions_written
from regwise.build.passes import checked_pass
from regwise.model.errors import PlanError
from regwise.model.kernel import Recipe
from regwise.model.passes import Move, Pass
from regwise.model.plan import Plan, TunedKernel
from regwise.ptx.calls import extract
from regwise.ptx.fingerprint import fingerprint, stable_name
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.rewrite.hazards import why_left_alone
from regwise.rewrite.settings import with_settings
from regwise.rewrite.subject import Rewritten, Subject
from regwise.toolchain.ptxas import assemble, split_options

_REWRITES_REMEMBERED = 16


class Variant(Struct, frozen=True, kw_only=True):
    name: str
    plan: Plan
    cubin: bytes
    code: str
    """Equal for variants with the same machine code."""
    resources: Resources
    moves: tuple[Move, ...] = ()

    @classmethod
    def of(cls, cubin: Cubin, name: str, plan: Plan, moves: tuple[Move, ...] = ()) -> Self:
        code, needs = cubin.code_digest(name), cubin.resources(name)
        return cls(name=name, plan=plan, cubin=cubin.data, code=code, resources=needs, moves=moves)


class Key(Struct, frozen=True, kw_only=True):
    """All that decides what machine code a plan gives."""

    name: str
    ptx: str
    arch: str
    ptxas: str
    options: tuple[str, ...]

    def difference(self, tuned: TunedKernel) -> str | None:
        """Why a plan for a kernel of this name does not hold here, or None if it does."""
        if self.arch != tuned.arch:
            return f"it was tuned for {tuned.arch}, and this build is for {self.arch}"
        if self.ptxas != tuned.ptxas:
            return f"it was tuned with ptxas {tuned.ptxas}, and this is {self.ptxas}"
        if self.options != tuned.options:
            then, now = (" ".join(options) or "none" for options in (tuned.options, self.options))
            return f"it was tuned with the ptxas options {then}, and this build has {now}"
        if self.ptx != tuned.ptx:
            return "its source or compiler flags have changed since it was tuned"
        return None


class Builder:
    def __init__(self, module: Module, name: str, recipe: Recipe) -> None:
        self.name = name
        self.recipe = recipe
        self.has_neighbours = len(module.kernels) > 1
        self.module = extract(module, name)
        self.function = self.module.function(name)
        self._rewrite = lru_cache(maxsize=_REWRITES_REMEMBERED)(self._run_passes)

    def __reduce__(self) -> tuple[object, ...]:
        """A worker process gets the text, and keeps its builder from one plan to the next."""
        return _builder_of, (print_module(self.module), self.name, self.recipe)

    @cached_property
    def key(self) -> Key:
        return Key(
            name=stable_name(self.name),
            ptx=fingerprint(self.module, self.name),
            arch=self.recipe.arch,
            ptxas=self.recipe.ptxas_version,
            # Line tables leave the machine code as it is.
            options=tuple(word for word in self.recipe.options if word != "--generate-line-info"),
        )

    @cached_property
    def prepared(self) -> Module:
        """What the first pass is given."""
        return with_fusions_written(self.module, self.name, self.recipe)

    def rewritten(self, plan: Plan) -> Rewritten:
        """The PTX that a plan gives. Raises PlanError if a pass declines, or is not proved."""
        done = self._rewrite(plan.max_threads, plan.passes) if plan.passes else None
        module, moves = (done.module, done.moves) if done else (self.module, ())
        kernel = with_settings(module.function(self.name), plan)
        return Rewritten(module.with_function(kernel), moves)

    def build(self, plan: Plan) -> Variant:
        """Raises PlanError, or AssemblyError if ptxas refuses. Safe to call from many threads."""
        rewritten = self.rewritten(plan)
        options = split_options([*self.recipe.options, *ptxas_options(plan)]).options
        cubin = assemble(print_module(rewritten.module), replace(self.recipe, options=options))
        return Variant.of(Cubin(cubin.cubin), self.name, plan, rewritten.moves)

    def _run_passes(self, max_threads: int | None, passes: tuple[Pass, ...]) -> Rewritten:
        """Plans share their first passes, so each is run on the remembered result of the rest."""
        if not passes:
            if reason := why_left_alone(self.module):
                raise PlanError(reason)
            # Slots in shared memory are laid out for the largest block.
            kernel = with_settings(self.prepared.function(self.name), Plan(max_threads=max_threads))
            return Rewritten(self.prepared.with_function(kernel))
        earlier = self._rewrite(max_threads, passes[:-1])
        subject = Subject(earlier.module, self.name)
        done = checked_pass(subject, passes[-1])
        return Rewritten(done.module, earlier.moves + done.moves)


@lru_cache(maxsize=2)
def _builder_of(ptx: str, name: str, recipe: Recipe) -> Builder:
    return Builder(parse(ptx), name, recipe)


def ptxas_options(plan: Plan) -> list[str]:
    return [] if plan.usage_level is None else [f"--register-usage-level={plan.usage_level}"]
