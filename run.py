"""Set up a private environment in .venv, then run the demo or the tests in it.

python run.py demo [options of `labctl demo`]
python run.py test [options of pytest; -n 0 runs the tests one after another]
"""

import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# One test worker for each core, up to four, since each of them needs a gigabyte or two.
WORKERS = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadgroup"]
ONE_THREAD_EACH = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")} | {
    "OPENCV_FOR_THREADS_NUM": "1"
}
COMMANDS = {"demo": ["-m", "labctl", "demo"], "test": ["-m", "pytest", *WORKERS]}
# Windows and macOS need nothing beyond Python. On Debian and Ubuntu, Qt needs these libraries,
# and the tests need the programs as well, for their emulated screens.
QT_PACKAGES = (
    "fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0 libxkbcommon0"
)
TEST_PACKAGES = "libusb-1.0-0 openbox x11-xserver-utils xdotool xvfb"


def install_system_packages(names: str) -> None:
    if not shutil.which("apt-get"):
        return
    install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", "--no-upgrade"]
    trial = subprocess.run([*install, "--simulate", *names.split()], capture_output=True, text=True)
    if trial.returncode == 0 and "Inst " not in trial.stdout:
        return
    print(f"Installing with apt-get whichever of these are missing: {names}", file=sys.stderr)
    prefix = ["env", "DEBIAN_FRONTEND=noninteractive"]
    if os.geteuid() != 0:
        prefix.insert(0, "sudo")
    for command in (["apt-get", "update", "-qq"], install + names.split()):
        if subprocess.call(prefix + command, stdout=sys.stderr):
            sys.exit("The system packages could not be installed; apt-get says why above.")


def install() -> None:
    """Do nothing if the environment was made from the present requirements."""
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    installed = ENVIRONMENT / "installed-from"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    venv.create(ENVIRONMENT, with_pip=True)
    pip = [str(PYTHON), "-m", "pip", "install", "-c", "constraints.txt"]
    # slmsuite's dependencies would overwrite our OpenCV with one that needs a desktop's libraries.
    for packages in (["-e", ".[dev]"], ["--no-deps", "slmsuite"]):
        if subprocess.call(pip + packages, cwd=ROOT, stdout=sys.stderr):
            sys.exit("The installation failed; pip says why above.")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    if not (3, 11) <= sys.version_info < (3, 15):
        sys.exit("labctl needs Python 3.11, 3.12, 3.13 or 3.14.")
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        sys.exit("PyTorch has no build for Intel Macs, or for Intel's Python on other Macs.")
    if sys.argv[1] == "test":
        install_system_packages(f"{QT_PACKAGES} {TEST_PACKAGES}")
    elif "--headless" not in sys.argv:
        install_system_packages(QT_PACKAGES)
    install()
    folder = None
    if sys.argv[1] == "test":
        folder = ROOT
        os.environ.update(ONE_THREAD_EACH)
    try:
        sys.exit(subprocess.call([str(PYTHON), *COMMANDS[sys.argv[1]], *sys.argv[2:]], cwd=folder))
    except KeyboardInterrupt:
        sys.exit(130)
