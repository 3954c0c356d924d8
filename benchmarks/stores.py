"""Output to a folder of parts, and input from an S3 server. The folder given is used for scratch.

The command runs in this process, warmed up, so imports and starting a cluster do not count.

The manual's estimate for ten billion rows comes from these runs' CPU times for each million rows.
They are 640 GB, and 9,537 tasks in each of two passes. On 100 workers of one core, these overlap:

- the workers summarise, merge, label and write: 279 ms a million, or 28 s;
- the caller hands out tasks and adds up counts: 4.9 ms, or 49 s;
- the scheduler: 11.1 ms, or 111 s;
- storage gives the rows twice and takes 97 GB of parts: 140 s at 10 GB/s.

From a table, scaling takes a further pass.
"""

import io
import logging
import os
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from benchmarks.harness import heading, row, run_cases
from benchmarks.scale import PIECE, WIDTH, K, write_blobs
from medoidal.cli import run
from tests.s3_server import BUCKET, Relay, environment, s3_server, with_bucket

FEW, MANY, STORED = 10 * PIECE, 50 * PIECE, 10 * PIECE  # rows
ROUNDS = 5  # in which one worker and two take turns, as a machine's speed wanders
GOAL_ROWS, GOAL_WORKERS = 10**10, 100


def seconds_of(*words):
    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        assert run(["cluster", *map(str, words), "-k", str(K)]) == 0
    return time.perf_counter() - start


def _serve(workers, pipe):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        pipe.send(cluster.scheduler_address)
        pipe.recv()


@contextmanager
def on_dask(workers):
    """Gives the command's options, and clocks of the CPU time of caller, workers and scheduler."""
    from distributed import Client

    ours, theirs = get_context("spawn").Pipe()
    (process := get_context("spawn").Process(target=_serve, args=(workers, theirs))).start()
    try:
        with Client(address := ours.recv(), set_as_default=False) as client:

            def clocks():
                working = sum(client.run(time.process_time).values())
                return time.process_time(), working, client.run_on_scheduler(time.process_time)

            yield ("--scheduler", address, "--jobs", workers), clocks
    finally:
        ours.send(None)
        process.join()


@contextmanager
def on_threads(workers):
    def clocks():
        return time.thread_time(), time.process_time() - time.thread_time(), 0

    yield ("--jobs", workers), clocks


def folder(options):
    heading(
        f"The command, from .npy to a folder, on {MANY // PIECE} million rows",
        *("engine", "1 worker, s", "2 workers, s", "speed-up"),
        *(
            "caller, s of CPU",
            "workers, s of CPU",
            "caller's share",
            "the same for each further row",
        ),
    )
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        sizes = (PIECE, FEW, MANY)
        data = {rows: write_blobs(Path(scratch) / f"{rows}.npy", rows) for rows in sizes}
        os.sync()
        for name, engine in (("threads", on_threads), ("Dask", on_dask)):
            runs, cpu = {1: [], 2: []}, {}
            for workers, counts in ((1, (PIECE, MANY)), (2, sizes)) * ROUNDS:
                with engine(workers) as (words, clocks):
                    for rows in counts:  # the first warms up
                        before = np.array(clocks())
                        last = seconds_of(data[rows], "-o", f"{scratch}/out/", *words)
                        cpu[rows] = clocks() - before
                runs[workers].append(last)
            seconds = {workers: np.median(times) for workers, times in runs.items()}
            (caller, working, _), further = cpu[MANY], (cpu[MANY] - cpu[FEW]) / (MANY - FEW)
            times = (
                f"{of:.2f}" for of in (*seconds.values(), seconds[1] / seconds[2], caller, working)
            )
            row(name, *times, f"{caller / working:.1%}", f"{further[0] / further[1]:.1%}")
    heading(
        f"On Dask, scaled to {GOAL_ROWS:,} rows and {GOAL_WORKERS} workers",
        *("where", "ms of CPU for each further million rows", "s in all"),
    )
    for name, each, sharing in zip(
        ("caller", "workers", "scheduler"), further, (1, GOAL_WORKERS, 1), strict=True
    ):
        row(name, f"{each * PIECE * 1e3:.1f}", f"{each * GOAL_ROWS / sharing:.0f}")


def store(options):
    heading(
        f"The command on {STORED // PIECE} million rows of Parquet, in half of the columns",
        *("from disk, s", "from S3, s", "time ratio"),
        *("bytes fetched over bytes in use", "the same on two Dask workers"),
    )
    with tempfile.TemporaryDirectory(dir=options.data) as scratch, s3_server(scratch) as port:
        os.environ |= environment(port)
        rows = np.load(write_blobs(Path(scratch) / "rows.npy", STORED), mmap_mode="r")
        names, disk = [f"x{at}" for at in range(WIDTH)], Path(scratch) / "rows.parquet"
        pq.write_table(pa.table(list(rows.T), names), disk, use_dictionary=False)
        fs.copy_files(str(disk), f"{BUCKET}/rows.parquet", destination_filesystem=with_bucket(port))
        words = ("--columns", ",".join(names[::2]), "-o", f"{scratch}/out/")
        url = f"s3://{BUCKET}/rows.parquet"
        local, stored = np.min(
            [[seconds_of(of, *words) for of in (disk, url)] for _ in range(2)], 0
        )
        with Relay(port) as relay:
            os.environ |= environment(relay.port)
            fetched = []
            for engine in (on_threads, on_dask):
                with engine(2) as (more, _):
                    relay.sizes.clear()
                    seconds_of(url, *words, *more)
                fetched.append(f"{sum(relay.sizes) / (disk.stat().st_size / 2):.2f}")
        row(f"{local:.1f}", f"{stored:.1f}", f"{stored / local:.2f}", *fetched)


if __name__ == "__main__":
    run_cases(__doc__, {case.__name__: case for case in (folder, store)})
