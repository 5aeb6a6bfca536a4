"""The replay through OpenCL, on the CPU by PoCL: it takes any vendor's binaries."""

from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.device.capture import Launch, capture
from regwise.device.opencl_replayer import OpenClReplayer, binary_of
from regwise.device.protocol import Program
from regwise.device.replayer import ReplayError
from regwise.frameworks.call import Call
from regwise.hardware.gpus import Gpu
from regwise.inputs.opencl import compile_opencl
from regwise.inputs.recording import open_recording
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.toolchain.ptxas import assemble, make_recipe
from regwise.tuning.launch import Options

GATHER = Path(__file__).parent / "kernels/gather.cl"
CPU = Gpu(name="CPU", arch="sm_90", ordinal=0, l2_bytes=4096)


@pytest.fixture(scope="module")
def queue(queue_of):
    return queue_of("pocl")


@pytest.fixture(scope="module")
def program(cl, queue):
    return cl.Program(queue.context, GATHER.read_text()).build()


def call_of(queue, args, grid=(256,), block=(64,), **kwargs):
    kwargs = {"queue": queue, **kwargs}
    return Call(
        grid=grid, block=block, args=args, kwargs=kwargs, dynamic_shared_bytes=0, pattern=None
    )


def test_the_original_matches_and_a_wrong_variant_does_not(
    cl, queue, program, gather_arguments, download, tmp_path
):
    from regwise.frameworks.pyopencl_kernel import Arguments, queue_launch, shape_of

    args, whole = gather_arguments(queue, 256)
    call, arguments = call_of(queue, args, global_offset=(64,)), Arguments(queue, args)
    gather, before = cl.Kernel(program, "gather"), download(queue, whole)
    launch = Launch(
        kernel=Kernel(name="gather", demangled="gather", arch="sm_90", ptx="none"),
        gpu=CPU,
        shape=shape_of(call),
        arguments=arguments.values,
        buffers=arguments.buffers,
        run=lambda: gather(queue, call.grid, call.block, *args, global_offset=(64,)).wait(),
    )
    capture(launch, arguments.buffers(), tmp_path)
    assert download(queue, whole) == before
    ((sample,),) = (kernel.samples for kernel in open_recording(tmp_path).kernels)
    # It computes the same, and then writes into one of its inputs.
    source = GATHER.read_text().replace("+= sum;", "+= sum; ((global float *)samples)[0] = 7;")
    wrong = cl.Program(queue.context, source).build()

    with OpenClReplayer(queue_launch(queue, call, arguments, ()), tmp_path, CPU) as replayer:
        images = program.binaries[0], wrong.binaries[0], b"no binary"
        right, stray, broken = (replayer.add(Program(name="gather", image=i)) for i in images)

        (difference,) = replayer.run(stray, sample, 60, fetch=True).differences
        assert (difference.region, difference.content[:4]) == (0, b"\0\0\xe0\x40")
        assert replayer.run(right, sample, 60).differences == ()
        assert min(replayer.time([right, right], sample, 60, cold=True)) > 0
        assert replayer.run(right, sample, 60).differences == ()
        with pytest.raises(ReplayError, match="INVALID_BINARY"):
            replayer.run(broken, sample, 60)


def test_a_binary_is_the_ptx_of_the_machine_code_that_was_built(clang):
    recipe = make_recipe("sm_90", ["-lineinfo"])
    builder = Builder(parse(compile_opencl(GATHER, [], "sm_90").ptx), "gather", recipe)
    variant = builder.build(Plan(max_registers=24))

    binary = binary_of(Cubin(variant.cubin))

    again = assemble(binary.rstrip(b"\0").decode(), make_recipe("sm_90"))
    assert Cubin(again.cubin).code_digest("gather") == variant.code

    replayer = OpenClReplayer(None, Path(), CPU)
    key = replayer.add(Program(name="gather", image=builder.build(Plan(usage_level=0)).cubin))
    with pytest.raises(ReplayError, match="no option for the register usage level"):
        replayer.run(key, None, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"queue": None}, "needs a queue"),
        ({"block": None}, "local size"),
        ({"grid": (100,)}, "no multiple of the local size"),
        ({"wait_for": []}, "takes no wait_for"),
        ({"count": 30}, "argument 4 is a Python int"),
        ({}, "the platform whose vendor is NVIDIA"),
    ],
)
def test_a_launch_that_cannot_be_tuned_is_refused(
    cl, queue, program, gather_arguments, change, message
):
    from regwise.frameworks.pyopencl_kernel import tune_kernel

    (*args, count), _ = gather_arguments(queue, 256)
    change = {"queue": queue, "count": count, **change}
    call = call_of(args=(*args, change.pop("count")), **change)
    with pytest.raises(RegwiseError, match=message):
        tune_kernel(cl.Kernel(program, "gather"), call, Options())
