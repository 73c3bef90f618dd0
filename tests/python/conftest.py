import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize="BINFUSE_TEST_SEED" not in os.environ,
    max_examples=int(os.environ.get("BINFUSE_TEST_EXAMPLES", "200")),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def python():
    """Runs a script in a fresh interpreter and gives what it printed."""

    def run(script, stdin=b"", **environment):
        done = subprocess.run(
            [sys.executable, "-c", script],
            input=stdin,
            capture_output=True,
            env=os.environ | environment,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    return run
