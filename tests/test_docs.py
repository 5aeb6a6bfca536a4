"""The manual's commands and scripts run, its links lead somewhere, and it leaves nothing out.

A `sh` block has a command on each line, and a `console` block has `$ command` lines with their
output, in which `...` stands for what is left out. A page's blocks run in order, in a folder that
holds the examples; those that need a GPU run apart from the rest. A `python` block is a script.
"""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
from markdown_it import MarkdownIt

import regwise
from regwise.cli.main import COMMANDS
from regwise.toolchain.tools import find_tool, toolkit_directory

CHECKOUT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in CHECKOUT.glob("docs/*.md"))]
IN_CI = {"builds", "diff", "findings", "install", "json", "occupancy", "scan", "show"}
SHOWN_RELEASE = (13, 0)
# These install, work on the checkout, or hold a placeholder. Their flags are still checked.
NOT_RUN = re.compile(r"^(pip|sudo|make|pytest|dask|ncu|python -m benchmarks)\b|\b(YOUR_|HOST\b)")
NEEDS_GPU = re.compile(r"regwise[ .](record|tune|apply)\b|-arch=native|(?<!\S)\./")
NEEDS_OPENCL = re.compile(r"\.cl\b")
# A verdict has these two rows only if a rewrite wins.
STEADY_ROW = re.compile(r" {0,2}(?!settings|rewrites)[a-z]")
LANGUAGES = {"sh", "console", "python", "text", "toml", "yaml", "cpp"}


class Command(NamedTuple):
    line: str
    shown: list[str]

    @property
    def status(self):
        return int(self.line[-1]) if re.search(r"#.*exits with \d$", self.line) else 0


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((CHECKOUT / page).read_text())


def inline(page, kind):
    return [each for token in tokens(page) for each in token.children or () if each.type == kind]


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info in languages]


def commands_of(block):
    text = block.content.replace("\\\n", "")
    if block.info == "sh":
        return [Command(line, []) for line in text.splitlines() if line]
    parts = (part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:])
    return [Command(line, shown) for line, *shown in parts]


def commands_to_run(page, *, on_gpu):
    found = []
    for block in blocks(page, "sh", "console"):
        own = [command for command in commands_of(block) if not NOT_RUN.search(command.line)]
        if any(NEEDS_GPU.search(command.line) for command in own) == on_gpu:
            found += own
    return found


def case(page, *values, on_gpu, name):
    marks = [pytest.mark.gpu] if on_gpu else [] if Path(page).stem in IN_CI else [pytest.mark.long]
    return pytest.param(*values, marks=marks, id=name)


SESSIONS = [
    case(page, commands, on_gpu, on_gpu=on_gpu, name=f"{page}{'-gpu' * on_gpu}")
    for page, on_gpu in itertools.product(PAGES, (False, True))
    if (commands := commands_to_run(page, on_gpu=on_gpu))
]
SCRIPTS = [
    case(page, block.content, on_gpu=bool(NEEDS_GPU.search(block.content)), name=f"{page}-{n}")
    for page in PAGES
    for n, block in enumerate(blocks(page, "python"), 1)
]


@pytest.fixture
def run(tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    programs = [Path(sys.executable).parent, find_tool("nvcc").path.parent, *os.get_exec_path()]
    environment = {
        **{name: value for name, value in os.environ.items() if name != "FORCE_COLOR"},
        "PATH": os.pathsep.join(map(str, programs)),
        "COLUMNS": "140",
        # NVIDIA's wheels keep the runtime in `lib`, where CMake's trial link does not look.
        "CUDAFLAGS": f"-L{toolkit_directory() / 'lib'}",
    }

    def run(line, status=0):
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert result.returncode == status, f"{line}\n{result.stdout}"
        assert "not tuned" not in result.stdout, result.stdout
        return result.stdout

    return run


def assert_shown(command, output, *, is_exact):
    """Where figures and names may differ, the first word of each row must still come in order."""
    printed = iter(" ".join(line.split()) for line in output.splitlines())
    for line in command.shown:
        if line.strip() and (is_exact or STEADY_ROW.match(line)):
            wanted = " ".join(line.split()) if is_exact else f"{line.split()[0]}..."
            pattern = ".*".join(map(re.escape, wanted.split("...")))
            found = any(re.fullmatch(pattern, each) for each in printed)
            assert found, f"`{command.line}` does not print `{wanted}` there:\n{output}"


@pytest.mark.parametrize(("commands", "on_gpu"), SESSIONS)
def test_a_page_runs_and_prints_what_it_shows(commands, on_gpu, run, request):
    if any(NEEDS_OPENCL.search(command.line) for command in commands):
        request.getfixturevalue("clang")
    for command in commands:
        if command.line.startswith("cmake") and not shutil.which("cmake"):
            pytest.skip("needs CMake")
        # A search goes by the clock.
        is_steady = not on_gpu and not command.line.startswith("regwise fit")
        is_exact = is_steady and find_tool("nvcc").release == SHOWN_RELEASE
        assert_shown(command, run(command.line, command.status), is_exact=is_exact)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs(script, run, tmp_path):
    for module in re.findall(r"(?m)^(?:import|from) ([\w.]+)", script):
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            pytest.skip(f"needs {module}")
    if "cuda.core" in script:
        from cuda import pathfinder

        try:
            pathfinder.load_nvidia_dynamic_lib("nvrtc")
        except pathfinder.DynamicLibNotFoundError:
            pytest.skip("needs NVRTC")
    (tmp_path / "script.py").write_text(script)
    run(f"{shlex.quote(sys.executable)} script.py")


@pytest.fixture(scope="module")
def options():
    """By command, the spellings of each option."""
    app = typer.Typer(add_completion=False)
    for command in COMMANDS:
        app.command()(command)
    return {
        name: [param.opts for param in command.params if param.opts[0].startswith("-")]
        for name, command in typer.main.get_command(app).commands.items()
    }


@pytest.mark.parametrize("page", PAGES)
def test_every_command_that_is_quoted_exists_with_its_flags(page, options):
    assert {token.info for token in tokens(page) if token.type == "fence"} <= LANGUAGES
    lines = [each.line for block in blocks(page, "sh", "console") for each in commands_of(block)]
    makefile = (CHECKOUT / "Makefile").read_text()
    for line in [*lines, *(code.content for code in inline(page, "code_inline"))]:
        own = re.split(r" -- | #| [|>] ", line)[0]
        if found := re.search(r"(?:^|&& )regwise ([a-z]+)(.*)", own):
            known = {"--help", *itertools.chain(*options[found[1]])}
            assert set(re.findall(r" (--?[a-z][-a-z]*)", found[2])) <= known, line
        elif found := re.fullmatch(r"make ([-a-z]+)", own.strip()):
            assert re.search(rf"(?m)^([-a-z]+ )*{found[1]}[ :]", makefile), line
        elif found := re.match(r"python -m (benchmarks\S*)", own):
            assert find_spec(found[1]), line


def test_every_option_and_public_name_is_in_the_manual(options):
    texts = [(CHECKOUT / page).read_text() for page in PAGES if "measurements" not in page]
    for command, spellings in options.items():
        pages = " ".join(text for text in texts if f"regwise {command}" in text)
        assert pages, command
        for names in spellings:
            assert any(re.search(rf"[ `]{name}(?![-\w])", pages) for name in names), command
    assert set(regwise.__all__) <= {code.content for code in inline("docs/api.md", "code_inline")}


def anchors(page):
    pairs = itertools.pairwise(tokens(page))
    titles = (title.content for opening, title in pairs if opening.type == "heading_open")
    return {re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    found = [each.attrs["href"] for each in inline(page, "link_open")]
    found += [each.attrs["src"] for each in inline(page, "image")]
    targets = (link.partition("#") for link in found if "://" not in link)
    home = CHECKOUT / page
    return [((home.parent / file).resolve() if file else home, to) for file, _, to in targets]


@pytest.mark.parametrize("page", PAGES)
def test_links_and_the_files_that_are_named_exist(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name}#{anchor}"
    for code in inline(page, "code_inline"):
        if re.fullmatch(r"(src|tests|examples|benchmarks|docs)/[\w./-]*", code.content):
            assert (CHECKOUT / code.content).exists()


def test_the_readme_leads_to_every_page():
    assert {CHECKOUT / page for page in PAGES[1:]} <= {file for file, _ in links("README.md")}


def test_every_example_is_used():
    manual = "".join((CHECKOUT / page).read_text() for page in PAGES)
    sources = (path.relative_to(CHECKOUT) for path in CHECKOUT.glob("examples/**/*.c[ul]"))
    assert [str(path) for path in sources if str(path) not in manual] == []
