import numpy as np
import pytest


@pytest.fixture(scope="session")
def cl():
    return pytest.importorskip("pyopencl")


@pytest.fixture(scope="session")
def queue_of(cl):
    def make(vendor):
        try:
            platforms = [p for p in cl.get_platforms() if vendor in p.vendor]
        except cl.Error:
            platforms = []
        if not platforms:
            pytest.skip(f"needs the OpenCL platform of {vendor}")
        return cl.CommandQueue(cl.Context(platforms[0].get_devices()[:1]))

    return make


@pytest.fixture(scope="session")
def gather_arguments(cl):
    """`sums` is a sub-buffer, of the buffer that is given too."""

    def make(queue, items):
        def buffer(content):
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            return cl.Buffer(queue.context, flags, hostbuf=content)

        random = np.random.default_rng(0)
        samples = buffer(random.random(items + 256, np.float32))
        order = buffer(random.integers(0, 40, 30, np.int32))
        whole = buffer(np.ones(1024 + items + 129, np.float32))
        sums = whole.get_sub_region(4096, 4 * (items + 128))
        return (samples, order, sums, cl.LocalMemory(256), np.int32(30)), whole

    return make


@pytest.fixture(scope="session")
def download(cl):
    def read(queue, buffer):
        content = np.empty(buffer.size, np.uint8)
        cl.enqueue_copy(queue, content, buffer)
        return content.tobytes()

    return read
