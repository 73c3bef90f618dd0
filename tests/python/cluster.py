"""A scheduler and executors on loopback, as processes of the `binfuse` command.

BINFUSE_TEST_COMMAND names the program. By default it is cargo's debug build.
"""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
COMMAND = os.environ.get("BINFUSE_TEST_COMMAND", str(TARGET / "debug" / "binfuse"))
SEED = int(os.environ.get("BINFUSE_TEST_SEED", "1"))
# It only keeps a broken build from hanging.
DEADLINE_SECONDS = 120


def wait_until(holds, interval=0.01):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(interval)


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    work_dir: Path

    def has_logged(self, text):
        assert self.process.poll() is None, self.log.read_text()
        return text in self.log.read_text()

    def files(self):
        """Its shuffle files, which it may be changing."""
        walk = os.walk(self.work_dir)
        return {Path(at, name) for at, _, names in walk for name in names if name.endswith("arrow")}

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    """Every process that it starts works in `folder`, and is killed at the end of `with`."""

    def __init__(self, folder, *scheduler_flags):
        self.folder = folder
        self.scheduler_flags = scheduler_flags
        self.processes = []
        self.executors = []

    def __enter__(self):
        try:
            self.scheduler = self._serve("scheduler", "listens on", *self.scheduler_flags)
        except BaseException:
            self.__exit__()
            raise
        self.url = "df://" + self.scheduler.log.read_text().split("df://")[1].split()[0]
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.communicate()

    def _start(self, arguments, **streams):
        # Nothing of the tester's, such as credentials or settings.
        kept = {name: os.environ[name] for name in ("XDG_RUNTIME_DIR",) if name in os.environ}
        environment = kept | {"HOME": str(self.folder), "BINFUSE_DEVICE": "cpu"}
        command = [COMMAND, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **streams)
        self.processes.append(process)
        return process

    def _serve(self, role, greeting, *flags):
        work_dir = self.folder / f"{role}-{len(self.processes)}"
        log = work_dir.with_suffix(".log")
        arguments = [role, "--bind-port", 0, "--log-level-setting", "info", *flags]
        if role == "executor":
            arguments += ["--work-dir", work_dir]
        with log.open("w") as errors:
            server = Server(self._start(arguments, stderr=errors), log, work_dir)
        wait_until(lambda: server.has_logged(greeting))
        return server

    def add_executor(self, vcores=1):
        port = self.url.rpartition(":")[2]
        flags = f"--scheduler-port {port} --bind-grpc-port 0 --vcores {vcores}".split()
        flags += ["--executor-heartbeat-interval-seconds", 1]
        self.executors.append(self._serve("executor", "registration succeed", *flags))

    def files(self):
        return set().union(*(executor.files() for executor in self.executors))

    def client(self, statements, *flags, local=False):
        """Starts the command on these statements."""
        script = self.folder / f"script-{len(self.processes)}.sql"
        script.write_text(";\n".join(statements))
        where = [] if local else ["--cluster", self.url]
        arguments = [*where, *flags, "--quiet", "--file", script]
        return self._start(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def rows(self, statements, local=False):
        return rows_of(self.client(statements, local=local))


def finish(client):
    """What a client printed, and its error or None."""
    printed, errors = client.communicate(timeout=DEADLINE_SECONDS)
    assert (client.returncode, errors[:7]) in ((0, ""), (1, "Error: ")), errors
    return printed, errors or None


def rows_of(client):
    printed, error = finish(client)
    assert error is None, error
    return printed
