"""Starting a private Ray, or joining a cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ray
from ray._private import ray_constants

from swmm_gym.errors import ConfigError
from swmm_gym.vector.workers import available_cores

# Ray replaces 127.0.0.1 by the machine's public address unless it is told to form no cluster.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def connected(address: str | None) -> Iterator[int]:
    """Give the number of CPUs. A connection that the caller has made is used and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            if address is None:
                _start()
            else:
                ray.init(address, logging_level=logging.ERROR)
        elif address not in (None, "auto", ray.get_runtime_context().gcs_address):
            raise ConfigError(f"cannot join {address}: this process is in another Ray cluster")
        cpus = int(ray.cluster_resources().get("CPU", 0))
        if not cpus:
            raise ConfigError("the Ray cluster has no CPUs: start a worker node first")
        yield cpus


def _start() -> None:
    before = {key: os.environ[key] for key in _PRIVATE if key in os.environ}
    clustering = ray_constants.ENABLE_RAY_CLUSTER
    os.environ.update(_PRIVATE)  # for Ray's own processes
    ray_constants.ENABLE_RAY_CLUSTER = False  # this one has read the variable already
    try:
        ray.init(
            "local",  # or RAY_ADDRESS would be followed
            num_cpus=available_cores(),
            include_dashboard=False,
            logging_level=logging.ERROR,
            _node_ip_address="127.0.0.1",
        )
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = clustering
        for key in _PRIVATE:
            del os.environ[key]
        os.environ.update(before)
