"""One node of a test cluster: `node.py IP CPUS GPUS [ADDRESS]`. It prints the cluster's address and stays up."""

import os
import signal
import sys

from ray._private import ray_constants
from ray._private.node import Node
from ray._private.parameter import RayParams

assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray would look for an outside address"

ip, cpus, gpus, *address = sys.argv[1:]
settings = RayParams(
    node_ip_address=ip,
    num_cpus=int(cpus),
    num_gpus=int(gpus),
    object_store_memory=100 * 2**20,
    include_dashboard=False,
    temp_dir=os.environ["HOME"],
    gcs_address=address[0] if address else None,
    _system_config=None if address else {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0},
)
print(Node(settings, head=not address).gcs_address, flush=True)
signal.pause()
