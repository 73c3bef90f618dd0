"""A cluster gives the local answer or an error, whatever dies.

BINFUSE_TEST_FAULTS says how many executors to lose. `pytest -s` prints how that came out.
"""

import os
import shutil
import signal
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from random import Random

import pytest
from cluster import SEED, Cluster, finish, rows_of, wait_until

FAULTS = int(os.environ.get("BINFUSE_TEST_FAULTS", "6"))
ROWS = int(os.environ.get("BINFUSE_TEST_ROWS", "12000"))

SETTINGS = [
    "SET datafusion.execution.target_partitions = 8",
    "SET datafusion.optimizer.hash_join_single_partition_threshold = 0",
    "SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0",
]
GROUPS = f"SELECT id % {ROWS * 3 // 10} AS k, count(*) AS n FROM 'in/' GROUP BY 1"
JOBS = {
    "shuffle": f"SELECT count(*), sum(n) FROM ({GROUPS})",
    "join": """SELECT a.id % 7 AS k, count(*), count(b.id), sum(b.id)
               FROM 'in/' a LEFT JOIN 'in/' b ON a.id * 3 = b.id GROUP BY 1 ORDER BY 1""",
    "copy": f"""COPY (SELECT *, k % 3 AS part FROM ({GROUPS})) TO 'out/'
                STORED AS PARQUET PARTITIONED BY (part)""",
}
OUTPUT = "SELECT * FROM 'out/' ORDER BY k"
ENDLESS = "SELECT max(value % 7) FROM range(1000000000000000)"


@pytest.fixture
def cluster(tmp_path):
    flags = "--executor-timeout-seconds 5 --expire-dead-executor-interval-seconds 1"
    with Cluster(tmp_path, *flags.split()) as started:
        started.add_executor()
        started.add_executor()
        write_input(started)
        yield started


def write_input(cluster):
    ids = [f"SELECT value AS id FROM range({part}, {ROWS}, 8)" for part in range(8)]
    copies = [f"COPY ({query}) TO 'in/{part}.parquet'" for part, query in enumerate(ids)]
    cluster.rows(copies, local=True)


def start(cluster, job, local=False):
    return cluster.client([*SETTINGS, JOBS[job]], local=local)


def answer(cluster, job, client):
    """The rows that a job printed or wrote."""
    printed = rows_of(client)
    if job == "copy":
        printed += cluster.rows([OUTPUT], local=True)
        shutil.rmtree(cluster.folder / "out")
    return printed


def wait_for_files(cluster, client, count, earlier):
    """Waits until a client's executors have begun `count` files, or it ends. Gives how many."""
    seen = set()

    def is_time():
        seen.update(cluster.files() - earlier)
        return len(seen) >= count or client.poll() is not None

    wait_until(is_time, interval=0.005)
    return len(seen)


class Trials:
    """Runs jobs, and interrupts each at a seeded point of its progress."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.rng = Random(SEED)
        self.expected = {job: answer(cluster, job, start(cluster, job, True)) for job in JOBS}
        self.files = {job: self.count_files(job) for job in JOBS}

    def count_files(self, job):
        earlier = self.cluster.files()
        client = start(self.cluster, job)
        count = wait_for_files(self.cluster, client, float("inf"), earlier)
        assert answer(self.cluster, job, client) == self.expected[job]
        return count

    def interrupt(self, job):
        """A client that is in the middle of its job."""
        while True:
            earlier = self.cluster.files()
            client = start(self.cluster, job)
            wait_for_files(self.cluster, client, self.rng.randint(1, self.files[job]), earlier)
            if client.poll() is None:
                return client
            self.check(job, client)

    def check(self, job, client):
        assert answer(self.cluster, job, client) == self.expected[job], job


def test_a_lost_executor_changes_no_answer(cluster):
    trials, tally = Trials(cluster), Counter()
    signals = [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM]
    # Every nine faults have each pair of a job and a signal.
    for number, job in enumerate(islice(cycle(JOBS), FAULTS)):
        fault = signals[(number + number // 3) % 3]
        client = trials.interrupt(job)
        victim = cluster.executors.pop(trials.rng.randrange(2))
        victim.process.send_signal(fault)
        trials.check(job, client)
        tally[f"{job}, {fault.name}"] += 1
        victim.kill()
        cluster.add_executor()
    print(dict(tally))


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("damage", [Path.unlink, halve])
def test_a_lost_file_changes_no_answer(tmp_path, damage):
    with Cluster(tmp_path) as cluster:
        write_input(cluster)
        client = start(cluster, "shuffle")
        # The client is held between its first stage and its second.
        wait_until(lambda: cluster.scheduler.has_logged("Job submitted"))
        client.send_signal(signal.SIGSTOP)
        cluster.add_executor()
        wait_until(lambda: cluster.scheduler.has_logged("Job finished successfully"))
        damage(min(cluster.files()))
        client.send_signal(signal.SIGCONT)
        assert rows_of(client) == rows_of(start(cluster, "shuffle", local=True))


def test_printed_rows_are_not_repeated(cluster):
    # Each row takes 8 kB, so the client prints before it has fetched them all.
    wide = "arrow_cast(NULL, 'FixedSizeBinary(8000)')"
    query = f"SELECT id, {wide} AS wide, repeat('x', 50) AS note FROM 'in/' WHERE id < 12000"
    client = cluster.client([*SETTINGS, query])
    # It now waits for the pipe to be read.
    first = os.read(client.stdout.fileno(), 1).decode()
    for executor in cluster.executors:
        executor.kill()
    cluster.add_executor()
    rest, error = finish(client)
    lines = (first + rest).splitlines()
    assert "lost the rows on the executor" in error
    assert 1 < len(lines) == len(set(lines)) < 12000


def test_without_its_scheduler_a_copy_leaves_the_earlier_output(cluster):
    cluster.rows([*SETTINGS, JOBS["copy"]])
    before = cluster.rows([OUTPUT], local=True)
    both = f"SELECT *, k % 3 AS part FROM ({GROUPS}) UNION ALL SELECT *, 1, 2 FROM ({ENDLESS})"
    earlier = cluster.files()
    client = cluster.client([f"COPY ({both}) TO 'out/' STORED AS PARQUET PARTITIONED BY (part)"])
    wait_for_files(cluster, client, 2, earlier)
    cluster.scheduler.kill()
    assert "cannot reach a scheduler" in finish(client)[1]
    assert cluster.rows([OUTPUT], local=True) == before


def cpu_ticks(executors):
    stats = [Path(f"/proc/{each.process.pid}/stat").read_text() for each in executors]
    return sum(int(ticks) for stat in stats for ticks in stat.rpartition(")")[2].split()[11:13])


def is_idle(executors):
    before = cpu_ticks(executors)
    time.sleep(0.5)
    return cpu_ticks(executors) - before < 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_client_ends_its_job(cluster, stop):
    client = cluster.client([f"{ENDLESS} UNION ALL {ENDLESS}"])
    wait_until(lambda: all(executor.files() for executor in cluster.executors))
    client.send_signal(stop)
    wait_until(lambda: is_idle(cluster.executors) and not cluster.files())
    assert cluster.rows(["SELECT count(*) AS n FROM 'in/' WHERE id < 5"]) == "n\n5\n"


def test_a_query_that_makes_no_progress_ends(tmp_path):
    with Cluster(tmp_path, "--no-progress-timeout-seconds", 3) as cluster:
        cluster.rows(["COPY (SELECT * FROM range(9)) TO 'in.parquet'"], local=True)
        table = "CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION 'in.parquet'"
        client = cluster.client([table, "SELECT sum(value) FROM t"])
        wait_until(lambda: cluster.scheduler.has_logged("Job submitted"))
        # The executor will wait for ever to open it, as on a disk that has hung.
        (tmp_path / "in.parquet").unlink()
        os.mkfifo(tmp_path / "in.parquet")
        cluster.add_executor()
        assert "made no progress in 3 seconds" in finish(client)[1]

        # One that computes for longer than that is left alone.
        client = cluster.client([ENDLESS])
        wait_until(cluster.files)
        time.sleep(5)
        assert client.poll() is None, finish(client)
