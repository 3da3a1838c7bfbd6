"""Loading a vendor's Python module, and putting its failures into our terms."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from labctl.devices import DeviceError, SdkMissing


def import_sdk(device: str, module: str, remedy: str, folders: Sequence[Path] = ()) -> ModuleType:
    """Import `module`, looking in `folders` first. They are on the path only meanwhile."""
    added = [str(folder) for folder in folders]
    sys.path[:0] = added
    try:
        with translated(device, f"{module} cannot be imported", remedy, SdkMissing):
            return importlib.import_module(module)
    finally:
        for folder in added:
            sys.path.remove(folder)


@contextmanager
def translated(
    device: str, problem: str, remedy: str, kind: type[DeviceError] = DeviceError
) -> Iterator[None]:
    """Vendors' modules raise anything from their own classes to AssertionError."""
    try:
        yield
    except DeviceError:
        raise
    except Exception as error:
        said = str(error).strip().partition("\n")[0] or type(error).__name__
        raise kind(device, f"{problem} ({said})", remedy) from error
