"""Tuning a Kernel of PyOpenCL. `grid` is the global size, and `block` the local size."""

import contextlib
import math
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from msgspec.structs import replace

from regwise.binary.cubin import Cubin
from regwise.device.capture import Buffer, Launch
from regwise.device.opencl_replayer import OpenClReplayer, binary_of
from regwise.device.protocol import ArgumentKind, QueueLaunch
from regwise.frameworks.call import Call, dimensions
from regwise.frameworks.tuned import Tuned
from regwise.hardware.gpus import local_gpus, require_gpu
from regwise.hardware.terms import in_terms
from regwise.inputs.pyopencl_kernel import BuiltProgram, read_program
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.recording import Shape
from regwise.model.verdict import Verdict
from regwise.toolchain.opencl_options import REGISTER_CAP, for_binaries, for_ptxas
from regwise.toolchain.ptxas import assemble, make_recipe
from regwise.tuning.launch import Options, Outcome, Winner, passed_over, tune_launch

NO_CARVE_OUT = "OpenCL cannot set the L1 carve-out, so none was tried"

_NO_PREFERENCE = -1
# Made up, and further apart than any buffer is long.
_FIRST_ADDRESS, _ADDRESS_STEP = 1 << 46, 1 << 40
_HOW_TO_CALL = 'regwise.tune(kernel, global_size, local_size, args, kwargs={"queue": queue})'


class TunedOpenClKernel(Tuned[Any]):
    def __init__(self, original: Any, outcome: Outcome) -> None:
        super().__init__(original, outcome)
        self.verdict = _in_opencl_terms(outcome.verdict)
        self.kernel = original
        """A real `pyopencl.Kernel`: the tuned one, or the original if nothing gained."""
        self.binary: bytes | None = None
        """For `clCreateProgramWithBinary`, to be built with the program's own options."""
        self.build_options: tuple[str, ...] | None = None
        """If adding these to the build from source gives the same machine code as `binary`."""
        self._winner, self._device = outcome.winner, None

    def load(self, winner: Winner, built: BuiltProgram, queue: Any, args: tuple[Any, ...]) -> None:
        self.binary, self._device = binary_of(Cubin(winner.variant.cubin)), queue.device
        self.build_options = _equal_options(winner, built, queue)
        program = cl.Program(queue.context, [queue.device], [self.binary])
        self.kernel = cl.Kernel(program.build(for_binaries(built.options)), winner.variant.name)
        # The original may have been told its types, and so take plain numbers.
        types = [each.dtype if isinstance(each, np.number) else None for each in args]
        self.kernel.set_scalar_arg_dtypes(types)

    def __call__(self, queue: Any, global_size: Any, local_size: Any, *args: Any, **kw: Any) -> Any:
        local_bytes = sum(each.size for each in args if isinstance(each, cl.LocalMemory))
        is_covered = (
            self._winner is not None
            and local_size is not None
            and queue.device == self._device
            and self._winner.can_launch(math.prod(local_size), local_bytes)
        )
        kernel = self.kernel if is_covered else self.original
        return kernel(queue, global_size, local_size, *args, **kw)


class Arguments:
    """As a recording holds them. Sub-buffers lie in their parents, so that overlaps are kept."""

    def __init__(self, queue: Any, args: tuple[Any, ...]) -> None:
        self._queue = queue
        self._buffers: dict[int, Buffer] = {}
        encoded = [self._encode(index, argument) for index, argument in enumerate(args)]
        self.kinds = tuple(kind for kind, _ in encoded)
        self.values = [value for _, value in encoded]

    def buffers(self) -> list[Buffer]:
        self._queue.finish()
        return list(self._buffers.values())

    def _encode(self, index: int, argument: Any) -> tuple[ArgumentKind, bytes]:
        if argument is None or isinstance(argument, cl.MemoryObjectHolder):
            return "buffer", (0 if argument is None else self._place(argument)).to_bytes(
                8, "little"
            )
        if isinstance(argument, cl.LocalMemory):
            return "local", argument.size.to_bytes(8, "little")
        if isinstance(argument, np.generic | np.ndarray | bytes):
            return "value", np.asarray(argument).tobytes()
        raise RegwiseError(
            f"argument {index} is a Python {type(argument).__name__}, of no known size",
            help="give a Buffer (an Array's is `.data`), a LocalMemory, or a NumPy scalar",
        )

    def _place(self, buffer: Any) -> int:
        parent = buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
        whole = buffer if parent is None else parent
        if whole.int_ptr not in self._buffers:
            self._buffers[whole.int_ptr] = Buffer(
                address=_FIRST_ADDRESS + len(self._buffers) * _ADDRESS_STEP,
                size=whole.get_info(cl.mem_info.SIZE),
                read=partial(self._read, whole),
                write=partial(self._write, whole),
            )
        return self._buffers[whole.int_ptr].address + int(buffer.get_info(cl.mem_info.OFFSET))

    def _read(self, buffer: Any, offset: int, size: int) -> bytes:
        content = np.empty(size, np.uint8)
        cl.enqueue_copy(self._queue, content, buffer, src_offset=offset)
        return content.tobytes()

    def _write(self, buffer: Any, offset: int, content: bytes) -> None:
        cl.enqueue_copy(self._queue, buffer, content, dst_offset=offset)
        self._queue.finish()


def tune_kernel(kernel: Any, call: Call, options: Options) -> Tuned[Any]:
    queue = _check(kernel, call)
    if any(isinstance(each, cl.Image | cl.Sampler | cl.SVMPointer) for each in call.args):
        reason = "it takes an image, a sampler or an SVM pointer, which cannot be recorded"
        return TunedOpenClKernel(kernel, passed_over(kernel.function_name, reason))
    arguments, shape = Arguments(queue, call.args), shape_of(call)
    built = read_program(kernel.program, queue.device)
    if built.arch is None:
        raise RegwiseError(
            f"the queue is on {queue.device.name} of {queue.device.platform.name}",
            help="make the context on the platform whose vendor is NVIDIA; it may not be the first",
        )
    replayed = queue_launch(queue, call, arguments, built.options)
    sizes, offset = (replayed.global_size, replayed.local_size), replayed.global_offset
    launch = Launch(
        kernel=Kernel(
            name=kernel.function_name,
            demangled=kernel.function_name,
            arch=built.arch,
            origin="ptx",
            language="opencl",
            ptx=built.ptx,
            recipe=make_recipe(built.arch, [*for_ptxas(built.options), "-lineinfo"]),
            notes=(NO_CARVE_OUT,),
        ),
        gpu=next((gpu for gpu in local_gpus() if gpu.name == queue.device.name), require_gpu()),
        shape=shape,
        arguments=arguments.values,
        buffers=arguments.buffers,
        run=lambda: kernel(queue, *sizes, *call.args, global_offset=offset).wait(),
        carve_out=_NO_PREFERENCE,
        replayer=lambda folder, _, gpu: OpenClReplayer(replayed, folder, gpu),
    )
    try:
        outcome = tune_launch(launch, options)
        tuned = TunedOpenClKernel(kernel, outcome)
        if outcome.winner:
            tuned.load(outcome.winner, built, queue, call.args)
    except cl.Error as error:
        raise RegwiseError(
            f"OpenCL refused a step in tuning {kernel.function_name}",
            detail=str(error),
            help="check that the launch works untuned, and that the host may read its buffers",
        ) from None
    return tuned


def shape_of(call: Call) -> Shape:
    items, group = dimensions("grid", call.grid), dimensions("block", call.block)
    if len(_sizes(call.grid)) != len(_sizes(call.block)) or any(np.mod(items, group)):
        raise RegwiseError(
            f"the global size {call.grid} is no multiple of the local size {call.block}",
            help="count the global size in work-items, as OpenCL does",
        )
    x, y, z = (whole // part for whole, part in zip(items, group, strict=True))
    local_bytes = sum(each.size for each in call.args if isinstance(each, cl.LocalMemory))
    return Shape(grid=(x, y, z), block=group, shared_bytes=local_bytes)


def queue_launch(
    queue: Any, call: Call, arguments: Arguments, options: tuple[str, ...]
) -> QueueLaunch:
    device, offset = queue.device, call.kwargs.get("global_offset")
    return QueueLaunch(
        platform=cl.get_platforms().index(device.platform),
        device=device.platform.get_devices().index(device),
        options=tuple(for_binaries(options)),
        global_size=_sizes(call.grid),
        local_size=_sizes(call.block),
        global_offset=None if offset is None else _sizes(offset),
        arguments=arguments.kinds,
    )


def _check(kernel: Any, call: Call) -> Any:
    """Gives the queue."""
    queue = call.kwargs.get("queue")
    unknown = sorted(set(call.kwargs) - {"queue", "global_offset"})
    if not isinstance(kernel, cl.Kernel):
        fault = f"a {type(kernel).__name__} of PyOpenCL cannot be tuned, only a Kernel"
    elif not isinstance(queue, cl.CommandQueue) or queue.context != kernel.context:
        fault = "an OpenCL kernel needs a queue of its context"
    elif call.block is None:
        fault = "the best use of registers depends on the local size, so it cannot be None"
    elif unknown or call.dynamic_shared_bytes:
        fault = f"an OpenCL kernel takes no {[*unknown, 'dynamic_shared_bytes'][0]} here"
    elif len(call.args) != kernel.num_args:
        fault = f"{kernel.function_name} takes {kernel.num_args} arguments, not {len(call.args)}"
    else:
        return queue
    raise RegwiseError(fault, help=f"call {_HOW_TO_CALL}")


def _in_opencl_terms(verdict: Verdict) -> Verdict:
    say = partial(in_terms, "opencl")
    return replace(
        verdict,
        language="opencl",
        reason=verdict.reason and say(verdict.reason),
        notes=tuple(map(say, verdict.notes)),
        assumptions=tuple(
            replace(each, title=say(each.title), fact=say(each.fact), change=say(each.change))
            for each in verdict.assumptions
        ),
    )


def _sizes(value: Any) -> tuple[int, ...]:
    return tuple(int(size) for size in np.atleast_1d(value))


def _equal_options(winner: Winner, built: BuiltProgram, queue: Any) -> tuple[str, ...] | None:
    """A cap, if the source built with it assembles to the machine code that was timed."""
    variant, name = winner.variant, winner.variant.name
    registers = variant.plan.max_registers or variant.resources.register_cap
    if not (built.source and built.arch and registers) or variant.plan.passes:
        return None
    cap = f"{REGISTER_CAP}={registers}"
    with contextlib.suppress(cl.Error, RegwiseError):
        options = [*built.options, cap]
        program = cl.Program(queue.context, built.source).build(options, [queue.device])
        ptx = read_program(program, queue.device).ptx or ""
        cubin = Cubin(assemble(ptx, make_recipe(built.arch, for_ptxas(options))).cubin)
        if cubin.code_digest(name) == variant.code:
            return (cap,)
    return None
