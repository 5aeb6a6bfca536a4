"""One kernel, built alone under one plan after another."""

from functools import cached_property
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from regwise.binary.cubin import Cubin, Resources
from regwise.model.kernel import Recipe
from regwise.model.plan import Plan, TunedKernel
from regwise.ptx.calls import extract
from regwise.ptx.fingerprint import fingerprint, stable_name
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.rewrite.settings import with_settings
from regwise.toolchain.ptxas import assemble, split_options


class Variant(Struct, frozen=True, kw_only=True):
    name: str
    plan: Plan
    cubin: bytes
    code: str
    """Equal for variants with the same machine code."""
    resources: Resources

    @classmethod
    def of(cls, cubin: Cubin, name: str, plan: Plan) -> Self:
        code, resources = cubin.code_digest(name), cubin.resources(name)
        return cls(name=name, plan=plan, cubin=cubin.data, code=code, resources=resources)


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

    def build(self, plan: Plan) -> Variant:
        """Raises AssemblyError if ptxas refuses the plan. Safe to call from many threads."""
        ptx = print_module(self.module.with_function(with_settings(self.function, plan)))
        options = split_options([*self.recipe.options, *ptxas_options(plan)]).options
        cubin = assemble(ptx, replace(self.recipe, options=options)).cubin
        return Variant.of(Cubin(cubin), self.name, plan)


def ptxas_options(plan: Plan) -> list[str]:
    return [] if plan.usage_level is None else [f"--register-usage-level={plan.usage_level}"]
