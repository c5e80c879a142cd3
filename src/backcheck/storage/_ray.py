"""Maps work over a Ray cluster with Ray Data, which repeats the work of any worker that is lost."""

import logging
import os
import pickle
import site
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from backcheck.errors import BackcheckError, InputError
from backcheck.storage._extras import require_extra

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ITEMS_PER_TASK = 8  # Results arrive only when a Ray task ends, so small tasks let them be saved sooner.
_MIN_TASKS_PER_CORE = 4  # Several tasks for each core keep all cores busy when some tasks are slow.
_ITEMS_PER_DATASET = 20_000  # Bounds the pickled items that are in memory at once.


@contextmanager
def ray_started(address: bool | str, *, jobs: int) -> Iterator[None]:
    """Connect to the Ray cluster at `address` or `RAY_ADDRESS`, or else start Ray on `jobs` local cores.

    `address` is a boolean if the option `--ray` was given with no value. If this process is already connected
    to Ray, that connection is used and left open.
    """
    require_extra("ray", "--ray")
    cluster = address if isinstance(address, str) else os.environ.get("RAY_ADDRESS")
    # A local Ray has no password, so it must listen only on the loopback interface. This variable turns off
    # its multi-node mode, and has to be set before Ray is imported.
    if not cluster:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield
        return
    local_options: dict[str, Any] = {
        "address": "local",
        "num_cpus": jobs,
        "include_dashboard": False,
        "_node_ip_address": "127.0.0.1",
    }
    with nullcontext() if cluster else without_telemetry():
        try:
            ray.init(
                **{"address": cluster} if cluster else local_options,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach Ray at {cluster or 'this machine'}: {error}") from None
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def without_telemetry() -> Iterator[None]:
    """Keep Ray from reporting usage, and from querying cloud metadata services.

    Ray makes those queries even with reports off, unless the home folder has a cluster's configuration file.
    So HOME points to a temporary folder with such a file, while PYTHONUSERBASE keeps the user's packages
    importable.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        changes = {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONUSERBASE": site.getuserbase(), "HOME": home}
        original_values = {name: os.environ[name] for name in changes if name in os.environ}
        os.environ.update(changes)
        try:
            yield
        finally:
            for name in changes:
                del os.environ[name]
            os.environ.update(original_values)


def map_on_ray(
    work: Callable[[_Item], _Result], items: Sequence[_Item], *, items_per_task: int = _ITEMS_PER_TASK
) -> Iterator[_Result]:
    """Yield results as they finish. Every node needs the same Backcheck installed."""
    import ray
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    cores = int(ray.cluster_resources().get("CPU", 1))
    for start in range(0, len(items), _ITEMS_PER_DATASET):
        rows = [{"item": pickle.dumps(item)} for item in items[start : start + _ITEMS_PER_DATASET]]
        block_count = min(max(len(rows) // items_per_task, _MIN_TASKS_PER_CORE * cores), len(rows))
        dataset = ray.data.from_items(rows, override_num_blocks=block_count).map(
            partial(_run_pickled_item, work)
        )
        try:
            for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
                for pickled in cast(Any, batch)["result"].to_pylist():
                    if isinstance(result := pickle.loads(pickled), BackcheckError):
                        raise result
                    yield result
        except ray.exceptions.RayError as error:
            raise BackcheckError(
                f"Ray could not do the work: {str(error).strip().splitlines()[-1]}"
            ) from error


def _run_pickled_item(work: Callable[[Any], Any], row: dict[str, Any]) -> dict[str, bytes]:
    try:
        result = work(pickle.loads(row["item"]))
    except BackcheckError as error:  # Its message is for the user, and Ray would bury it in a traceback.
        result = error
    return {"result": pickle.dumps(result)}
