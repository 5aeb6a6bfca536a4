"""Tuning a `cuda.jit` function, for the types of the arguments given."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.args import ArgHint

from regwise.frameworks.call import Call, dimensions
from regwise.frameworks.cuda_launch import function_of, set_attributes, threads_in, tune_function
from regwise.frameworks.tuned import Tuned
from regwise.inputs.numba_kernel import check_is_kernel, read_overload
from regwise.model.errors import RegwiseError
from regwise.model.recording import Shape
from regwise.tuning.launch import Options, Outcome, Winner, passed_over


class TunedDispatcher(Tuned[Any]):
    """A second dispatcher, in which one overload has another cubin, does Numba's part."""

    def __init__(
        self, original: Any, outcome: Outcome, winner: Winner, overload: Any, threads: int
    ) -> None:
        super().__init__(original, outcome)
        self._winner, self._threads = winner, threads
        self._dispatcher = type(original)(original.py_func, original.targetoptions)
        for types, each in original.overloads.items():
            self._dispatcher.add_overload(
                _with_cubin(each, winner) if each is overload else each, types
            )
        self._dispatcher._specialized = original.specialized
        self._dispatcher.disable_compile(not original._can_compile)

    def __getitem__(self, launch: Any) -> Callable[..., Any]:
        shared_bytes = launch[3] if len(launch) > 3 else 0
        is_covered = len(launch) > 1 and self._winner.can_launch(
            threads_in(launch[1]), shared_bytes
        )
        launcher: Callable[..., Any] = (self._dispatcher if is_covered else self.original)[launch]
        return launcher

    def forall(
        self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., Any]:
        """Without `tpb`, blocks have the size that was tuned."""
        if ntasks <= 0:
            return self.original.forall(ntasks, tpb, stream, sharedmem)  # type: ignore[no-any-return]
        threads = tpb or self._threads
        return self[-(-ntasks // threads), threads, stream, sharedmem]


def tune_kernel(dispatcher: Any, call: Call, options: Options) -> Tuned[Any]:
    check_is_kernel(dispatcher)
    if call.kwargs:
        raise RegwiseError("a Numba kernel takes no keyword arguments", help="put all in `args`")
    grid, block = dimensions("grid", call.grid), dimensions("block", call.block)
    # Numba would copy an array on the host to another address at each launch.
    args = [_on_device(argument) for argument in call.args]
    overload = _overload_for(dispatcher, args)
    if getattr(overload, "launch_config_sensitive", False):
        reason = "Numba compiles it anew for each launch configuration"
        return Tuned(dispatcher, passed_over(overload.entry_name, reason))
    launcher = dispatcher[grid, block, 0, call.dynamic_shared_bytes]
    values: list[Any] = []
    kept_alive: list[Any] = []
    for kind, argument in zip(overload.argument_types, args, strict=True):
        overload._prepare_args(kind, argument, launcher.stream, kept_alive, values)
    shape = Shape(
        grid=grid,
        block=block,
        shared_bytes=call.dynamic_shared_bytes,
        cooperative=bool(overload.cooperative),
    )
    kernel = read_overload(dispatcher, overload)
    outcome = tune_function(
        kernel, _function(overload), shape, values, lambda: launcher(*args), options
    )
    if outcome.winner is None:
        return Tuned(dispatcher, outcome)
    return TunedDispatcher(dispatcher, outcome, outcome.winner, overload, shape.threads)


def _on_device(argument: object) -> object:
    if isinstance(argument, tuple) and not hasattr(argument, "_fields"):
        return tuple(map(_on_device, argument))
    if isinstance(argument, ArgHint):  # cuda.In, cuda.Out and cuda.InOut
        return _on_device(argument.value)
    return cuda.to_device(argument) if isinstance(argument, np.ndarray | np.void) else argument


def _overload_for(dispatcher: Any, args: list[Any]) -> Any:
    types = tuple(map(dispatcher.typeof_pyval, args))
    if dispatcher._can_compile:
        return dispatcher.compile(types)
    by_signature = {each.signature: each for each in dispatcher.overloads.values()}
    chosen = dispatcher.typingctx.resolve_overload(
        dispatcher.py_func, list(by_signature), types, {}
    )
    if chosen is None:
        raise RegwiseError(
            f"{dispatcher.py_func.__name__} has no signature for {types}",
            help="give `args` as for a launch",
        )
    return by_signature[chosen]


def _function(overload: Any) -> int:
    return function_of(overload.library.get_cufunc().handle)


def _with_cubin(overload: Any, winner: Winner) -> Any:
    library, cubin = _copy(overload.library), winner.variant.cubin
    linked = overload.library.get_cubin()
    tuned_code = type(linked).from_cubin(cubin) if hasattr(linked, "from_cubin") else cubin
    library._cubin_cache = {
        capability: tuned_code if code is linked else code
        for capability, code in library._cubin_cache.items()
    }
    library._cufunc_cache = {}
    tuned = _copy(overload)
    tuned._codelibrary = library
    tuned.bind()
    set_attributes(_function(overload), _function(tuned), winner)
    return tuned


def _copy(original: Any) -> Any:
    """`copy.copy` would go through Numba's pickling, which drops what was loaded."""
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    return twin
