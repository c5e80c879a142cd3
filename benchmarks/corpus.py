"""A corpus's time and peak memory against a tenth of its size, and a check of its rows."""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq


def build(kind, count, folder, log):
    """Seconds of CPU, and the peak of resident bytes summed over all of the command's processes."""
    arguments = ["corpus", "--kind", kind, "--count", str(count), "-o", folder]
    command = psutil.Popen([sys.executable, "-m", "backcheck", *arguments], stderr=log)
    peak, cpu = 0, {}
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [command, *command.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
        time.sleep(0.5)
    assert command.returncode == 0, f"See {log.name}"
    return sum(cpu.values()), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["quiz", "codegen"])
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for count in (options.count // 10, options.count):
        folder = options.folder / f"{options.kind}-{count}"
        with folder.with_suffix(".log").open("w") as log:
            seconds, peak = build(options.kind, count, folder, log)
        print(f"{count:,} rows: {seconds:.0f} s of CPU, peak {peak / 2**20:.0f} MB", flush=True)
    train, test = (
        pq.read_table(sorted(folder.glob(f"{split}-*")))["extra_info"].to_pylist()
        for split in ("train", "test")
    )
    shared_rules = {row["rules_hash"] for row in train} & {row["rules_hash"] for row in test}
    markets = [{market for row in rows for market in row["markets"]} for rows in (train, test)]
    print(f"{len({row['id'] for row in train + test}):,} distinct rows; the splits share", end=" ")
    print(f"{len(shared_rules)} rule sets and {len(markets[0] & markets[1])} markets")


if __name__ == "__main__":
    main()
