import re
import shlex

import pytest

from regwise.model.errors import RegwiseError
from regwise.toolchain import ptxas
from regwise.toolchain.ptxas import (
    AssemblyError,
    PtxasCommand,
    assemble,
    make_recipe,
    split_options,
)
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

PTX = """.version 8.0
.target sm_75
.address_size 64
.visible .entry k(.param .u64 p) {
    .reg .b64 %rd;
    ld.param.u64 %rd, [p];
    st.global.u32 [%rd], 1;
    ret;
}
"""


@pytest.mark.parametrize(
    "options",
    [
        "-O2 -v --maxrregcount 40 --fmad false --generate-line-info",
        "--compile-only -g --dont-merge-basicblocks --return-at-end",
        "-dlcm=cg --register-usage-level=7 -warn-spills -Werror -maxntid 32,2 -Ofc=min",
    ],
)
def test_a_command_and_the_cubins_note_of_it_read_alike(tmp_path, options):
    (tmp_path / "my file.ptx").write_text(PTX)
    argv = ["-arch=sm_90", "-m64", *options.split(), "my file.ptx", "-o", "k.cubin"]
    assert run_tool(find_tool("ptxas").path, argv, cwd=tmp_path).returncode == 0
    note = re.search(rb"[ -~]*-arch sm_90[ -~]*", (tmp_path / "k.cubin").read_bytes())[0]
    given, noted = split_options(argv), split_options(note.decode().split())
    assert (given.arch, given.input, given.output) == ("sm_90", "my file.ptx", "k.cubin")
    assert (noted.arch, noted.options) == (given.arch, given.options)
    assert len(given.options) == 4
    assert assemble(PTX, make_recipe("sm_90", given.options)).cubin.startswith(b"\x7fELF")


def test_both_names_of_every_documented_option_read_alike():
    listing = run_tool(find_tool("ptxas").path, ["--help"]).stdout
    options = re.findall(r"^(--\S+)( <.*)?\s+\((-\S+)\)", listing, re.MULTILINE)
    assert len(options) > 40
    for long, value, short in options:
        if short not in ("-h", "-V", "-optf", "-ias", "-arch-ls", "-version-ls"):
            rest = ["1", "input"] if value or long.endswith(("-cache", "-controls")) else ["input"]
            assert split_options([long, *rest]) == split_options([short, *rest]), long
            assert split_options([short, *rest]).input == "input", long


def test_repeats_unknown_options_and_options_files(tmp_path):
    (tmp_path / "more").write_text("-O1 -e b")
    line = f"-O3 -e a -optf {tmp_path}/more --secret 4 --hidden k.ptx"
    assert split_options(shlex.split(line)) == PtxasCommand(
        None, ("--entry=a,b", "--hidden", "--opt-level=1", "--secret=4"), "k.ptx", None
    )


def test_assembly_is_cached_by_ptx_and_recipe(monkeypatch):
    first = assemble(PTX, make_recipe("sm_90"))
    assert re.search(r"Used \d+ registers", first.log)
    assert assemble(PTX, make_recipe("sm_80")).cubin != first.cubin
    monkeypatch.delattr(ptxas, "run_tool")
    assert assemble(PTX, make_recipe("sm_90", ["-v"])) == first


def test_line_ends_and_accents_in_comments_change_nothing():
    saved = f"// café\n{PTX}".replace("\n", "\r\n")
    assert assemble(saved, make_recipe("sm_90")).cubin == assemble(PTX, make_recipe("sm_90")).cubin


def test_a_refusal_has_the_words_of_ptxas():
    with pytest.raises(AssemblyError, match=r"line 7.*Unknown symbol '%missing'"):
        assemble(PTX.replace("[%rd]", "[%missing]"), make_recipe("sm_90"))


def test_ptx_from_a_newer_compiler_gets_the_command_for_a_newer_ptxas():
    with pytest.raises(AssemblyError, match=r"Unsupported \.version") as caught:
        assemble(PTX.replace("8.0", "99.0"), make_recipe("sm_90"))
    assert "cuda-toolkit[" in caught.value.help


@pytest.mark.parametrize(("text", "words"), [("-optf {}", "includes itself"), ("'", "quotation")])
def test_an_options_file_that_cannot_be_read(tmp_path, text, words):
    path = tmp_path / "more"
    path.write_text(text.format(path))
    with pytest.raises(RegwiseError, match=words):
        split_options(["-optf", str(path)])
