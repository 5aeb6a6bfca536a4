import shlex
import struct
import tracemalloc

import pytest
from msgspec.structs import replace

from regwise.binary.cubin import Cubin
from regwise.binary.fatbin import MEMBER_LIMIT_BYTES, read_fatbin
from regwise.binary.images import find_images
from regwise.model.errors import RegwiseError
from regwise.toolchain.ptxas import split_options
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool


@pytest.fixture(scope="module")
def pack(kernels, tmp_path_factory):
    def run(*flags):
        output = tmp_path_factory.mktemp("fatbin") / "out.fatbin"
        arguments = ["-fatbin", *flags, kernels / "bounds.cu", "-o", output]
        run_tool(find_tool("nvcc").path, arguments).check_returncode()
        return output.read_bytes()

    return run


@pytest.fixture(scope="module")
def packed(pack):
    modes = {None: "none", "lz4": "speed", "zstandard": "size"}
    flags = "-arch=sm_80", "-Xfatbin=-compress-all"
    return {name: pack(*flags, f"--compress-mode={mode}") for name, mode in modes.items()}


@pytest.mark.parametrize("compression", ["lz4", "zstandard"])
def test_compressed_members_equal_plain_ones(packed, compression):
    plain, members = read_fatbin(packed[None]), read_fatbin(packed[compression])
    assert {member.compression for member in members} == {compression}
    assert [member.content() for member in members] == [member.content() for member in plain]
    contents = {member.kind: member.content() for member in members}
    assert set(Cubin(contents["cubin"]).kernels) == {"capped", "bounded"}
    assert contents["ptx"].rstrip().endswith(b"}")


def test_members_keep_their_suffixes_and_ptx_its_options(pack):
    targets = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in ("90a", "100f")]
    members = read_fatbin(pack(*targets, "-Xptxas=-O2", "-maxrregcount=64"))
    assert {(member.kind, member.arch) for member in members} == {
        (kind, arch) for kind in ("cubin", "ptx") for arch in ("sm_90a", "sm_100f")
    }
    for member in members:
        if member.kind == "ptx":
            options = split_options(shlex.split(member.options)).options
            assert options == ("--maxrregcount=64", "--opt-level=2")
        else:
            assert (member.options, Cubin(member.content()).arch) == (None, member.arch)


@pytest.mark.parametrize("compression", ["lz4", "zstandard"])
def test_a_member_may_not_expand_past_its_header_or_the_limit(packed, compression):
    member = read_fatbin(packed[compression])[0]
    with pytest.raises(RegwiseError, match="past the limit"):
        replace(member, size=MEMBER_LIMIT_BYTES + 1).content()
    with pytest.raises(RegwiseError, match="damaged"):
        replace(member, size=100).content()


@pytest.mark.parametrize("compression", ["lz4", "zstandard"])
def test_a_size_that_the_bytes_could_not_give_gets_no_memory(packed, compression):
    member = replace(read_fatbin(packed[compression])[0], size=MEMBER_LIMIT_BYTES)
    tracemalloc.start()
    with pytest.raises(RegwiseError, match="not of the size"):
        member.content()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_members_together_may_not_dwarf_their_file(packed):
    data = bytearray(packed["zstandard"])
    for member in read_fatbin(packed["zstandard"]):
        struct.pack_into("<Q", data, member.offset + 56, MEMBER_LIMIT_BYTES)
    first, damage = find_images(memoryview(data * 50))
    assert first.size == MEMBER_LIMIT_BYTES
    assert "past the limit of 256 times its size" in damage.message


@pytest.mark.parametrize("compression", [None, "lz4", "zstandard"])
def test_truncation_is_refused(packed, compression):
    data = packed[compression]
    for length in range(len(data)):
        with pytest.raises(RegwiseError):
            read_fatbin(data[:length])
