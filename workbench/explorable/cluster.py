"""Independent jobs on Dask."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TypeVar

from explorable_audit.errors import InputError

Job = TypeVar("Job")
Made = TypeVar("Made")
_PATIENCE = 20
"""Seconds to wait for a scheduler, and then for its first worker."""


def run_all(
    work: Callable[[Job], Made], jobs: Sequence[Job], scheduler: str | None, workers: int | None
) -> Iterator[tuple[Job, Made | Exception]]:
    """Each job with its result or its error, as they finish. A dead worker's jobs go to another."""
    if not jobs:
        return
    if not find_spec("distributed"):
        raise InputError("a batch needs Dask: install explorable with its batch extra")
    from distributed import Client, KilledWorker, LocalCluster, as_completed

    with ExitStack() as stack:
        address = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=min(workers or os.cpu_count() or 1, len(jobs)),
                threads_per_worker=1,
                memory_limit=None,
                host="127.0.0.1",
                # Without keys, any user of this machine could hand the workers code to run.
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(address, timeout=_PATIENCE, set_as_default=False))
            client.wait_for_workers(1, timeout=_PATIENCE)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler with a worker answers at {address}") from error
        shared = client.submit(_hold, work, pure=False)
        futures = client.map(_attempt, jobs, work=shared, pure=False)
        places = dict(zip(futures, jobs, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                yield places[future], future.result()
            except KilledWorker:
                yield (
                    places[future],
                    InputError("it ended each worker that tried it; memory may be short"),
                )


def _hold(work: Callable[[Job], Made]) -> Callable[[Job], Made]:
    """As a task's result the work travels to each worker once, and comes back if all of them die."""
    return work


def _attempt(job: Job, work: Callable[[Job], Made]) -> Made | Exception:
    # Dask would log a raised error, and with it a path that may name a patient.
    try:
        return work(job)
    except Exception as error:
        return InputError(str(error) if isinstance(error, InputError) else repr(error))
