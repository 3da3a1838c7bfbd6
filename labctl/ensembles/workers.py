"""Where members are trained: on this computer's cores, or on a Dask cluster."""

import threading
from collections.abc import Generator, Mapping
from concurrent import futures
from dataclasses import replace

import torch

from labctl.core.errors import LabctlError
from labctl.ensembles.pool_context import PoolContext
from labctl.models.ensembles.design import Design
from labctl.models.ensembles.member import Member
from labctl.runs import RunContext
from labctl.runs.cluster import as_finished, connected, shared

_POLL_S = 0.2

Finished = Generator[tuple[str, Member], None, None]


def locally(
    context: PoolContext, designs: Mapping[str, Design], run: RunContext, workers: int
) -> Finished:
    """A member for each core is quicker than all the cores on each member."""
    stop, threads = threading.Event(), torch.get_num_threads()
    pool = futures.ThreadPoolExecutor(workers, "member")
    try:
        quiet, share = RunContext(cancel=stop), max(threads // min(workers, len(designs)), 1)
        names = {pool.submit(_train, context, d, share, quiet): n for n, d in designs.items()}
        while names:
            run.check_cancelled()
            for done in futures.wait(names, _POLL_S, futures.FIRST_COMPLETED).done:
                yield names.pop(done), done.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def on_dask(
    context: PoolContext, designs: Mapping[str, Design], run: RunContext, address: str
) -> Finished:
    """Only this process writes files."""
    if context.calibration is not None:
        # A Path of Windows cannot be unpickled on Linux, nor the other way round.
        context = replace(context, calibration=replace(context.calibration, path=None))
    with connected(address, run) as client:
        images = shared(client, context)
        names = {client.submit(_train, images, d, 1, pure=False): n for n, d in designs.items()}
        for name, member, lost in as_finished(names, run):
            if lost:
                raise LabctlError(
                    f"The cluster lost member {name}: {lost} "
                    "The finished members are kept; run the pool again to resume."
                )
            yield name, member


def _train(
    context: PoolContext, design: Design, threads: int, run: RunContext | None = None
) -> Member:
    torch.set_num_threads(threads)
    return context.train(design, run)
