import json
from pathlib import Path

from tests.support import SMALL

DEVICES = ("slm0", "slm1", "slm2", "slm3", "camera", "meter", "operator")


def write_bench(extra="", simulation=""):
    lines = ['name = "simulated ideal 0"', "[geometry]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in SMALL]
    lines += ["[simulation]", simulation, *(f'[{name}]\ndriver = "simulated"' for name in DEVICES)]
    Path("bench.toml").write_text("\n".join([*lines, extra]))
    return "bench.toml"


def as_json(result):
    assert result.code == 0, result.err
    return json.loads(result.out)
