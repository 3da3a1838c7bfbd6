"""Set up a private environment in .venv, then run the demo or the tests in it.

python run.py demo [options of `labctl demo`]
python run.py test [options of pytest]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
COMMANDS = {"demo": ["-m", "labctl", "demo"], "test": ["-m", "pytest"]}


def install() -> None:
    """Do nothing if the environment was made from the present requirements."""
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    installed = ENVIRONMENT / "installed-from"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    venv.create(ENVIRONMENT, with_pip=True)
    pip = [str(PYTHON), "-m", "pip", "install", "-c", "constraints.txt", "-e", ".[dev]"]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip says why above.")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 - this file runs before anything checks that
        sys.exit("labctl needs Python 3.11 or later.")
    install()
    folder = ROOT if sys.argv[1] == "test" else None
    try:
        sys.exit(subprocess.call([str(PYTHON), *COMMANDS[sys.argv[1]], *sys.argv[2:]], cwd=folder))
    except KeyboardInterrupt:
        sys.exit(130)
