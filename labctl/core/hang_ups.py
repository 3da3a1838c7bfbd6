"""The ways of ending a program that would skip its clean-up, and so leave the shutter open."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

if sys.platform == "win32":
    from labctl.core.windows_api import console_handler

_NAMES = ("SIGHUP", "SIGBREAK", "SIGTERM", "SIGQUIT")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
# Windows ends the process this long after its console is closed, or once the handler returns.
_GRACE_S = 5.0
_CTRL_C, _CTRL_BREAK = 0, 1


@contextmanager
def hang_ups_as_ctrl_c(
    first: Callable[[], None] = lambda: None, may_suspend: bool = False
) -> Iterator[None]:
    r"""During a `with` block, whatever would end the program calls `first`, and then Ctrl-C.

    That is a closed terminal, Ctrl-Break, Ctrl-\ or SIGTERM. Unless the program `may_suspend`, it
    is Ctrl-Z too, since a suspended program cannot close the shutter.

    A signal that already has a handler, or is ignored as under nohup, is left alone. So are all of
    them off the main thread, where Python cannot handle any.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    kinds = [k for k in _SIGNALS if on_main_thread and signal.getsignal(k) == signal.SIG_DFL]
    cleaned_up, heard_s = threading.Event(), -math.inf

    def hang_up(*_: object) -> None:
        nonlocal heard_s
        # Both a shell and its terminal send SIGHUP, and the second must not cut the clean-up short.
        if time.monotonic() - heard_s < _GRACE_S:
            return
        heard_s = time.monotonic()
        first()
        if not callable(signal.getsignal(signal.SIGINT)):
            raise KeyboardInterrupt  # A shell's background jobs ignore Ctrl-C.
        signal.raise_signal(signal.SIGINT)  # On Windows, no other signal ends a sleep.

    def console_event(event: int) -> bool:
        if event == _CTRL_C or not callable(signal.getsignal(signal.SIGINT)):
            return False
        hang_up()
        if event != _CTRL_BREAK:
            cleaned_up.wait(_GRACE_S)
        return True

    with ExitStack() as undo:
        for kind in kinds:
            signal.signal(kind, hang_up)
            undo.callback(_release, kind, hang_up)
        if sys.platform != "win32" and on_main_thread and not may_suspend:
            # An outer block may have taken Ctrl-\ already, with a `first` of its own.
            quits = signal.getsignal(signal.SIGQUIT)
            if signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
                signal.signal(signal.SIGTSTP, handler := quits if callable(quits) else hang_up)
                undo.callback(_release, signal.SIGTSTP, handler)
        if sys.platform == "win32" and signal.SIGBREAK in kinds:
            undo.enter_context(console_handler(console_event))
        # This comes first, because Windows does not remove a handler while it is running.
        undo.callback(cleaned_up.set)
        yield


def _release(kind: int, ours: object) -> None:
    if signal.getsignal(kind) is ours:
        signal.signal(kind, signal.SIG_DFL)
