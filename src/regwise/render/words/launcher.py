"""How plans reach a build."""

import shlex


def plan_variable(plan_file: str) -> str:
    """What to put before `regwise-launch`, so that it finds this file."""
    return "" if plan_file == "regwise.toml" else f"REGWISE_PLAN={shlex.quote(plan_file)} "


def rebuild_with(plan_file: str) -> str:
    return (
        f"rebuild with `{plan_variable(plan_file)}regwise-launch nvcc ...` "
        "(in CMake: -DCMAKE_CUDA_COMPILER_LAUNCHER=regwise-launch; "
        "if a wrapper calls nvcc: `regwise-launch make`)"
    )
