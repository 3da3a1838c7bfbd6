"""A look at the beam in the middle of a request for handwork, which leaves no trace."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.measurement.live import LiveView


@contextmanager
def beam_shown(
    bench: Bench, input_now: NDArray[np.uint8] | None, bright_grey: int
) -> Iterator[LiveView]:
    """Open the shutter for the block, and light the input if its frame is known.

    Afterwards the shutter is closed, and the input and the exposure are as the routine left them.
    """
    spec = bench.camera.spec
    with ExitStack() as undo:
        # The camera may have rounded its exposure to just beyond what can be asked of it.
        exposure_s = min(max(bench.camera.exposure_s, spec.min_exposure_s), spec.max_exposure_s)
        undo.callback(bench.camera.set_exposure_s, exposure_s)
        if input_now is not None:
            undo.callback(bench.slms[0].show, input_now)
            bench.slms[0].fill(bright_grey)
        if bench.shutter is not None:
            undo.callback(bench.shutter.set_blocking, True)
            bench.shutter.set_blocking(False)
        yield LiveView(bench)
