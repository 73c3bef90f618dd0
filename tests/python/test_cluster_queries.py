"""Seeded whole queries give the same rows on a cluster as in one process.

BINFUSE_TEST_STATEMENTS says how many to run. `pytest -s` prints how they came out.
"""

import json
import os
from collections import Counter

from cluster import SEED, Cluster, finish
from whole_queries import cases

STATEMENTS = int(os.environ.get("BINFUSE_TEST_STATEMENTS", "50"))
# The only one of the manual's refusals that the generator brings about.
REFUSAL = "a cluster cannot run FILTER on a window function"
READY = '[{"ready":1}]'


def answers(cluster, setup, scripts, local):
    """Each script's rows, or its error as text. An error ends a process, so another goes on."""
    found = []
    while len(found) < len(scripts):
        statements = [text for script in scripts[len(found) :] for text in script.statements]
        statements = [*setup, "SELECT 1 AS ready", *statements]
        printed, error = finish(cluster.client(statements, "--format", "json", local=local))
        assert READY in printed, error
        # A query that fails may leave a line unfinished.
        lines = printed.split(READY + "\n", 1)[1].split("\n")[:-1]
        found += [json.loads(line, object_pairs_hook=list) for line in lines]
        if error is None:
            break
        found.append(error)
    return found


def verdict(script, local, remote):
    if isinstance(local, str):
        return "both fail" if isinstance(remote, str) else "only local fails"
    if isinstance(remote, str):
        return "refused" if REFUSAL in remote else "ERROR"
    arrange = list if script.ordered else Counter
    if arrange(map(repr, local)) != arrange(map(repr, remote)):
        return "WRONG"
    return "same rows" if local else "same, no rows"


def test_a_cluster_gives_the_local_answer(tmp_path):
    tally, faults = Counter(), []
    with Cluster(tmp_path) as cluster:
        # The second runs several partitions in one task.
        cluster.add_executor(vcores=1)
        cluster.add_executor(vcores=2)
        for index in range(STATEMENTS // cases.BLOCK):
            folder = tmp_path / f"block-{index}"
            folder.mkdir()
            _, setup, scripts = cases.for_command(SEED, index, folder)
            here = answers(cluster, setup, scripts, local=True)
            there = answers(cluster, setup, scripts, local=False)
            for script, local, remote in zip(scripts, here, there, strict=True):
                kind = verdict(script, local, remote)
                tally[kind] += 1
                if kind.isupper():
                    text = ";\n".join([*setup, *script.statements])
                    faults.append(f"{text};\n-- local: {local!s:.400}\n-- cluster: {remote!s:.400}")
    print(dict(tally))
    assert not faults, "\n\n".join(faults)
    assert tally["same rows"] > tally.total() / 2
