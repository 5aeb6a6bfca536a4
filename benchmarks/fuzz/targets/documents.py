"""Files that people edit: plans, baselines and budgets, changed as values and as text."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import regwise
from benchmarks.fuzz import commands
from benchmarks.fuzz.mutations import TextMutator, mutated_document
from benchmarks.fuzz.seeds import ROWS, TESTS, assembled
from regwise.build.variants import Builder
from regwise.ptx.parser import parse
from regwise.render.terminal.check import print_check
from regwise.storage.baselines import read_baseline
from regwise.storage.budgets import read_budgets
from regwise.storage.plans import read_plans, update_plans
from regwise.toolchain.ptxas import make_recipe


class Documents:
    def __init__(self, seeds: list[Any], as_text: Callable[[Any], str]) -> None:
        self._seeds, self._as_text = seeds, as_text
        self._text_mutator = TextMutator(map(as_text, seeds))

    def mutant(self, chance: Random) -> bytes:
        if chance.random() < 0.25:
            return self._text_mutator.mutant(chance).encode()
        return self._as_text(mutated_document(chance, chance.choice(self._seeds))).encode()


class Plans(Documents):
    share = 4

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._path = folder / "regwise.toml"
        self._builder = Builder(parse(ROWS.read_text()), "rows", make_recipe("sm_90"))
        timed, fitted = tomllib.loads((TESTS / "samples/plans-2.toml").read_text())["kernel"]
        best = fitted["best"] | {"code": "0"}
        kernels = [
            fitted
            | {"ptx": "0", "best": best | {"settings": {"max_threads": 256, "passes": [each]}}}
            for each in timed["best"]["settings"]["passes"]
        ]
        kernels += tomllib.loads((TESTS / "samples/plans-1.toml").read_text())["kernel"]
        super().__init__([{"format": 2, "kernel": [kernel]} for kernel in kernels], _as_toml)
        self.sequels = [(4, self._rewrite), (40, self._update), (200, self._build)]

    def mutant(self, chance: Random) -> bytes:
        if chance.random() < 0.6:
            return super().mutant(chance)
        # The settings alone are what a build goes by.
        seed = chance.choice(self._seeds)
        (kernel,) = seed["kernel"]
        best = kernel["best"] | {"settings": mutated_document(chance, kernel["best"]["settings"])}
        return _as_toml(seed | {"kernel": [kernel | {"best": best}]}).encode()

    def read(self, content: bytes) -> None:
        self._plans = read_plans(commands.written(self._path, content))

    def _rewrite(self, _: bytes) -> None:
        for tuned in self._plans:
            self._builder.key.difference(tuned)
            self._builder.rewritten(tuned.best.settings)

    def _build(self, _: bytes) -> None:
        for tuned in self._plans:
            self._builder.build(tuned.best.settings)

    def _update(self, _: bytes) -> None:
        update_plans(self._path, self._plans[:1])
        assert len(read_plans(self._path)) <= len(self._plans)


class _Checked(Documents):
    def __init__(self, folder: Path, seed: Any, as_text: Callable[[Any], str], option: str) -> None:
        folder.mkdir(exist_ok=True)
        super().__init__([seed], as_text)
        self._path = folder / "mutant"
        cubin = commands.written(folder / "rows.cubin", assembled(ROWS))
        self.sequels = [(60, lambda _: print_check(regwise.check(cubin, **{option: self._path})))]


class Baselines(_Checked):
    share = 4

    def __init__(self, folder: Path) -> None:
        seed = json.loads((TESTS / "samples/baseline-1.json").read_text())
        seed["kernels"] = [each | {"name": "rows", "arch": "sm_90"} for each in seed["kernels"][:2]]
        super().__init__(folder, seed, as_json, "baseline")

    def read(self, content: bytes) -> None:
        read_baseline(commands.written(self._path, content))


class Budgets(_Checked):
    share = 2

    def __init__(self, folder: Path) -> None:
        limits = {"kernel": "*", "spills": 0, "stack": 0, "blocks": 4, "registers": 32}
        launch = {"kernel": "rows", "arch": "sm_90", "threads": 256, "dynamic_shared": 1024}
        super().__init__(folder, {"budget": [limits, launch]}, _as_toml, "budgets")

    def read(self, content: bytes) -> None:
        read_budgets(commands.written(self._path, content))


def as_json(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"))


def _as_toml(table: dict[str, Any], path: str = "") -> str:
    """tomlkit would take ten times as long as the reader under trial."""
    values, tables = "", ""
    for key, value in table.items():
        if isinstance(value, dict):
            tables += f"[{path}{key}]\n{_as_toml(value, f'{path}{key}.')}"
        elif value and isinstance(value, list) and all(isinstance(v, dict) for v in value):
            tables += "".join(f"[[{path}{key}]]\n{_as_toml(v, f'{path}{key}.')}" for v in value)
        elif value is not None:
            values += f"{key} = {json.dumps(value).replace('NaN', 'nan')}\n"
    return values + tables or "\n"
