import json

import pytest


def test_json_is_the_occupancy_object(regwise_here):
    result = regwise_here("occupancy", "--arch=sm_90", "--registers=168", "--block=256", "--json")
    record = json.loads(result.stdout)
    assert (record["blocks"], record["warps"], record["limit"]) == (1, 8, "registers")
    assert record["step_up"] == {"registers": 128, "blocks": 2, "shared_bytes": 0}
    assert record["step_down"] is None


@pytest.mark.parametrize(
    ("needs", "lines"),
    [
        (
            "--registers 100 --block 256",
            [
                "sm_90, 256 threads, 100 registers",
                "occupancy   2 blocks of 8 warps (25%), limited by registers",
                "step up     80 registers would fit 3 blocks",
                "step down   129 to 255 registers would fit 1 block",
            ],
        ),
        (
            "--registers 156 --block 512",
            [
                "sm_90, 512 threads, 156 registers",
                "occupancy   cannot launch: 156 registers allow at most 384 threads a block",
                "step up     128 registers would fit 1 block",
            ],
        ),
        (
            "--registers 200 --block 256 --shared 120000",
            [
                "sm_90, 256 threads, 200 registers, 120,000 B of shared memory",
                "occupancy   1 block of 8 warps (12%), limited by registers",
                "step up     128 registers and 115,712 B of shared memory would fit 2 blocks",
            ],
        ),
    ],
)
def test_words(regwise_here, needs, lines):
    assert regwise_here("occupancy", "--arch", "sm_90", *needs.split()).stdout.splitlines() == lines
