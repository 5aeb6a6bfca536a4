"""Tuning a Triton kernel, for the specialisation that the arguments select.

The tuned kernel is a copy of the user's, down through any `autotune` and `heuristics`, in whose
cache that one specialisation has another cubin. So Triton itself decides which launches get it.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from regwise.frameworks.call import Call, dimensions
from regwise.frameworks.cuda_launch import set_attributes, tune_function
from regwise.frameworks.tuned import Tuned
from regwise.inputs.triton_kernel import jit_function, read_compiled
from regwise.model.errors import RegwiseError
from regwise.model.recording import Shape
from regwise.ptx.parser import parse
from regwise.tuning.launch import Options, Outcome, Winner, passed_over

_FLOATS = {"fp16": np.float16, "fp32": np.float32, "f32": np.float32, "fp64": np.float64}


class TunedTriton(Tuned[Any]):
    def __init__(self, original: Any, outcome: Outcome, winner: Winner, compiled: Any) -> None:
        super().__init__(original, outcome)
        tuned = _with_cubin(compiled, winner)

        def swap(function: Any) -> None:
            caches, function.device_caches = (
                function.device_caches,
                defaultdict(function.create_binder),
            )
            for device, (kernels, *rest) in caches.items():
                own = {key: tuned if each is compiled else each for key, each in kernels.items()}
                function.device_caches[device] = (own, *rest)

        self._target = tuned if original is compiled else _copy_down(original, swap)


def tune_kernel(target: Any, call: Call, options: Options) -> Tuned[Any]:
    if call.block is not None or call.dynamic_shared_bytes:
        raise RegwiseError(
            "Triton chooses a kernel's block and its shared memory",
            help='give the arguments as args=(...), and the rest as kwargs={"num_warps": 8}',
        )
    compiled, bound = _specialise(target, call)
    metadata = compiled.metadata
    grid = dimensions("grid", call.grid(bound) if callable(call.grid) else call.grid)
    typed = list(_flattened(tuple(compiled.src.signature.values()), tuple(bound.values())))
    if metadata.global_scratch_size or any(kind.startswith("tensordesc") for kind, _ in typed):
        reason = "it uses tensor descriptors, which a recording does not hold"
        return Tuned(target, passed_over(compiled.name, reason))
    kernel = read_compiled(compiled)
    values = [_value(kind, value) for kind, value in typed if kind != "constexpr"]
    # Pointers to scratch memory follow, which are null when it needs none.
    values += [0] * (len(parse(kernel.ptx or "").function(kernel.name).params) - len(values))
    shape = Shape(
        grid=(grid[0] * metadata.num_ctas, grid[1], grid[2]),
        block=(32 * metadata.num_warps, 1, 1),
        shared_bytes=metadata.shared,
        cluster=(metadata.num_ctas, 1, 1) if metadata.num_ctas > 1 else None,
        cooperative=metadata.launch_cooperative_grid,
    )
    launcher = compiled[grid]  # which also loads it
    outcome = tune_function(
        kernel, compiled.function, shape, values, lambda: launcher(*bound.values()), options
    )
    if outcome.winner is None:
        return Tuned(target, outcome)
    return TunedTriton(target, outcome, outcome.winner, compiled)


def _specialise(target: Any, call: Call) -> tuple[Any, dict[str, Any]]:
    """The compiled kernel that the call would launch, with its arguments by name. No launch."""
    args, kwargs = call.args, dict(call.kwargs)
    is_compiled = hasattr(target, "asm")
    function = target.src.fn if is_compiled else jit_function(target)

    def take_keywords(*_: Any, grid: Any, warmup: bool, **final: Any) -> None:
        kwargs.update(final)

    if not is_compiled:
        probe = _copy_down(target, lambda inner: setattr(inner, "run", take_keywords), _disarm)
        probe[call.grid](*args, **call.kwargs)
    try:
        bound = function.signature.bind(
            *args, **{name: kwargs[name] for name in function.arg_names if name in kwargs}
        )
    except TypeError as error:
        raise RegwiseError(
            f"the arguments do not fit {function.__name__}: {error}",
            help="give `args` and `kwargs` as for a launch",
        ) from None
    bound.apply_defaults()
    compiled = target if is_compiled else function.run(*args, grid=call.grid, warmup=True, **kwargs)
    return compiled, dict(bound.arguments)


def _disarm(wrapper: Any) -> None:
    """An autotuner's trials and its configs' hooks would write to the user's tensors."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise RegwiseError(
            "triton.autotune has not chosen a config for these arguments",
            help="launch the kernel with them once, then tune it",
        )

    wrapper._bench = refuse
    if any(config.pre_hook for config in getattr(wrapper, "configs", ())):
        raise RegwiseError(
            "a config of triton.autotune has a pre_hook, which may change the arguments",
            help="give `kernel.fn`, with the values of `kernel.best_config` in `kwargs`",
        )


def _copy_down(
    kernel: Any, innermost: Callable[[Any], None], wrapper: Callable[[Any], None] | None = None
) -> Any:
    twin = copy.copy(kernel)
    if hasattr(kernel, "device_caches"):
        innermost(twin)
    else:
        twin.fn = _copy_down(kernel.fn, innermost, wrapper)
        if wrapper:
            wrapper(twin)
    return twin


def _flattened(kind: Any, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _flattened(*pair)
    else:
        yield kind, value


def _value(kind: str, value: Any) -> object:
    if kind.startswith("*"):
        return value.data_ptr() if hasattr(value, "data_ptr") else value or 0
    if kind == "bf16":
        return int(np.float32(value).view(np.uint32)) >> 16
    return _FLOATS[kind](value) if kind in _FLOATS else int(value)


def _with_cubin(compiled: Any, winner: Winner) -> Any:
    tuned = copy.copy(compiled)
    tuned.module = tuned.function = tuned._run = None
    tuned.kernel = winner.variant.cubin
    own = {stage: code for stage, code in compiled.asm.items() if stage != "sass"}
    tuned.asm = type(compiled.asm)({**own, "cubin": tuned.kernel, "ptx": winner.ptx})
    tuned._init_handles()
    set_attributes(compiled.function, tuned.function, winner)
    return tuned
