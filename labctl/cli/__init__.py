"""The `labctl` command: the one place that joins all the packages.

Commands import PyTorch and Qt only when they run, so that `--help` answers at once.
"""

import os


def main() -> None:
    # OpenBLAS's idle threads spin by default, which on two cores starves the FFTs and PyTorch.
    # It reads this once, when NumPy is first imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    from labctl.cli import app

    app.main()
