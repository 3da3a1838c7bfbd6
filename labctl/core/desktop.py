"""What differs between Windows' desktop and the others: naming screens, and staying awake."""

import sys
from contextlib import AbstractContextManager, nullcontext

if sys.platform == "win32":
    from labctl.core import windows_api


def screen_identities(name: str, x: int, y: int) -> list[str]:
    """What bench files call the screen that has Qt's `name` and holds this point.

    An identity follows the graphics card's socket. On Linux, Qt's name is the socket's. On Windows
    it is the monitor's model, and one screen has several identities if it is duplicated.
    """
    if sys.platform == "win32":
        return windows_api.monitor_paths_at(x, y) or [name]
    return [name]


def colour_managed_screens() -> list[str]:
    """The identities of the screens whose colours Windows changes on their way out."""
    if sys.platform == "win32":
        return windows_api.colour_managed_paths()
    return []


def kept_awake(screens: bool = False) -> AbstractContextManager[None]:
    """Stop Windows from sleeping during a `with` block, and with `screens` from blanking them."""
    if sys.platform == "win32":
        return windows_api.awake(screens)
    return nullcontext()
