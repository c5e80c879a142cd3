"""Starts two Ray nodes on loopback, builds and grades on them, and kills one of their workers midway."""

import os
import sys
from pathlib import Path

import psutil

import backcheck
from backcheck.storage._ray import without_telemetry

folder, generated = map(Path, sys.argv[1:])
killed, labels = [], set()


def kill_a_busy_worker(label, done, total):
    for process in psutil.Process().children(recursive=True) if done and not killed else ():
        if process.status() != psutil.STATUS_ZOMBIE and "".join(process.cmdline()).startswith("ray::Map"):
            killed.append(process.pid)
            process.kill()
            return


os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
with without_telemetry():
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=200 * 2**20)
        backcheck.build_corpus(
            "quiz",
            count=330,
            test_share=0.5,
            output=folder / "quiz",
            ray=cluster.address,
            progress=kill_a_busy_worker,
        )
        backcheck.grade(
            generated / "solutions.jsonl",
            tasks=generated / "tasks.jsonl",
            output=folder / "verdicts.jsonl",
            ray=cluster.address,
            progress=lambda label, done, total: labels.add(label),
        )
    finally:
        cluster.shutdown()
assert killed
assert "running on Ray" in labels
