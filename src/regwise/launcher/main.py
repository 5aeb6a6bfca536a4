"""Runs nvcc with the scripts in shims/ standing before its own ptxas and fatbinary.

nvcc's profile would put its own folder first on PATH, so the profile is switched off and its
variables, which `--dryrun` prints, are set here instead. nvcc itself still runs the build, so
dependency files, response files and the rest behave as ever. Any other program, such as a wrapper
of nvcc or make, finds a script for nvcc first on PATH, which comes back here.

Every compile pays for this file, so it keeps to the quickest parts of the standard library.
"""

import os
import re
import signal
import sys

_USAGE = (
    "usage: regwise-launch nvcc ARGS..., or cmake -DCMAKE_CUDA_COMPILER_LAUNCHER=regwise-launch; "
    "if a wrapper calls nvcc, regwise-launch make ...; for Triton, regwise-launch python ARGS..."
)
_PLAN_FILE = "regwise.toml"
_SHIMS = os.path.join(os.path.dirname(__file__), "shims")
_NVCC_SHIM = os.path.join(_SHIMS, "wrapped")
# Where `stable_name` took out a part that changes with the build folder.
_FOLDER_DEPENDENT = "12_GLOBAL__N_1|9_INTERNAL"


def main() -> None:
    # Signals are to act here, and on the command that this becomes, as if there were no Python.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = sys.argv[1:]
    if not command or command[0].startswith("-"):
        asked = command in (["-h"], ["--help"])
        print(_USAGE, file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    os.environ["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != _NVCC_SHIM)
    try:
        found = os.environ.get("REGWISE_PLAN") or _find_plan_file(command)
        arguments, variables = _prepare(command, found and os.path.abspath(found))
        os.execvpe(command[0], arguments, {**os.environ, **variables})
    except OSError as error:
        _fail(f"cannot run {command[0]}: {error.strerror}\nhelp: {_USAGE}")


def _prepare(command: list[str], plan_file: str | None) -> tuple[list[str], dict[str, str]]:
    """The command to run, and what to add to its environment."""
    is_cached = os.path.basename(command[0]) == "ccache" and len(command) > 1
    inner = command[1:] if is_cached else command
    program = os.path.basename(inner[0])
    if re.fullmatch(r"python[\d.]*", program):
        return command, _python_variables(inner[0], plan_file) if plan_file else {}
    if not re.fullmatch(r"nvcc(-[\d.]+)?", program):
        return command, _wrapper_variables(plan_file)
    hooks = _hook_variables(inner, plan_file) if plan_file else {}
    return [*command, "--dont-use-profile"] if hooks else command, hooks


def _python_variables(python: str, plan_file: str) -> dict[str, str]:
    from regwise.launcher.python import triton_variables

    names = _planned_names(plan_file)
    return triton_variables(python, plan_file) | _plan_variables(names, plan_file) if names else {}


def _wrapper_variables(plan_file: str | None) -> dict[str, str]:
    """With no plan file here, each compile still looks for one above its source."""
    plans = _plan_variables(_planned_names(plan_file), plan_file) if plan_file else {}
    path = os.pathsep.join((_NVCC_SHIM, os.environ["PATH"]))
    return plans | {"PATH": path, "REGWISE_PYTHON": sys.executable}


def _find_plan_file(command: list[str]) -> str | None:
    """Above the working folder; or, for a build outside the source tree, above a source file."""
    sources = (word for word in command[1:] if not word.startswith("-") and os.path.isfile(word))
    for start in (_PLAN_FILE, *sources):
        path = os.path.abspath(start)
        while (folder := os.path.dirname(path)) != path:
            if os.path.isfile(candidate := os.path.join(folder, _PLAN_FILE)):
                return candidate
            path = folder
    return None


def _hook_variables(command: list[str], plan_file: str) -> dict[str, str]:
    """Nothing, if this command assembles no PTX."""
    dry_run = _start_dry_run(command)
    names = _planned_names(plan_file)
    with os.fdopen(dry_run, "rb") as pipe:
        steps = os.fsdecode(pipe.read())
    os.wait()
    variables = dict(re.findall(r"^#\$ (\w+)=(.*)$", steps, re.MULTILINE))
    targets = re.findall(r"^#\$ ptxas .*?-arch=(\w+)", steps, re.MULTILINE)
    if not (names and targets and "PATH" in variables):
        return {}
    variables |= _plan_variables(names, plan_file)
    return variables | {
        "PATH": os.pathsep.join((_SHIMS, variables["PATH"])),
        "REGWISE_HOST_CODE": "yes" if "--embedded-fatbin=" in steps else "",
        "REGWISE_TARGETS": " ".join(targets),
    }


def _plan_variables(names: list[str], plan_file: str) -> dict[str, str]:
    hashed = filter(None, (os.environ.get("CCACHE_EXTRAFILES"), plan_file))
    return {
        # Or ccache would answer with an object from before the plan.
        "CCACHE_EXTRAFILES": os.pathsep.join(hashed),
        "REGWISE_NAMES": "\n".join(max(re.split(_FOLDER_DEPENDENT, n), key=len) for n in names),
        "REGWISE_PLAN": plan_file,
        "REGWISE_PYTHON": sys.executable,
    }


def _start_dry_run(command: list[str]) -> int:
    """A pipe with what nvcc would do. It runs while the plans are read."""
    reading, writing = os.pipe()
    outputs = [(os.POSIX_SPAWN_DUP2, writing, descriptor) for descriptor in (1, 2)]
    os.posix_spawnp(command[0], [*command, "--dryrun"], os.environ, file_actions=outputs)
    os.close(writing)
    return reading


def _planned_names(plan_file: str) -> list[str]:
    import tomllib

    try:
        with open(plan_file, encoding="utf-8-sig", errors="replace") as file:
            return [str(kernel["name"]) for kernel in tomllib.loads(file.read()).get("kernel", ())]
    except (OSError, ValueError, KeyError, TypeError):
        from pathlib import Path

        from regwise.model.errors import RegwiseError
        from regwise.storage.plans import read_plans

        try:
            return [kernel.name for kernel in read_plans(Path(plan_file))]
        except RegwiseError as error:
            _fail(str(error))
    return []


def _fail(message: str) -> None:
    from regwise.storage.text import harmless

    print(f"regwise-launch: error: {harmless(message)}", file=sys.stderr)
    sys.exit(2)
