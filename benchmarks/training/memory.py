"""This process's peak memory, on Linux, where getrusage would start from the parent's peak."""

from pathlib import Path


def peak_mb():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
