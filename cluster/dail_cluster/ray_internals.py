"""Every private name of Ray's that dail uses. tests/cluster/test_ray_internals.py says which one a new Ray moved."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any
from unittest import mock

import ray
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader, GcsClient  # type: ignore[attr-defined]
from ray.autoscaler._private.util import format_readonly_node_type
from ray.core.generated import autoscaler_pb2
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.tune.progress_reporter import TrialProgressCallback
from ray.util.placement_group import PlacementGroup

SECONDS_TO_ANSWER = 10


@contextlib.contextmanager
def plain_start() -> Iterator[None]:
    """Turns off two things that Ray reads from the environment once, when it is imported.

    One starts workers through uv. The other finds this machine's address by way of a public DNS server.
    """
    with mock.patch.multiple(ray_constants, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False, ENABLE_RAY_CLUSTER=False):
        yield


def forget_token() -> None:
    """Ray keeps the first token that it reads for the life of the process."""
    AuthenticationTokenLoader.instance().reset_cache()


def no_node_can_come(request: PlacementGroup) -> bool:
    """Whether the cluster has said that it can add no node for a pending request. Silence counts as hope."""
    server = GcsClient(address=ray.get_runtime_context().gcs_address)
    if report := server.internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS.encode(), timeout=SECONDS_TO_ANSWER):
        # The older autoscaler judges no single request. It also watches clusters that were started by hand.
        node_types = json.loads(report).get("autoscaler_report", {}).get("node_type_mapping", {}).values()
        return any(format_readonly_node_type(node["NodeID"]) in node_types for node in ray.nodes())
    status: Any = autoscaler_pb2.GetClusterStatusReply  # type: ignore[attr-defined]
    state = status.FromString(server.get_cluster_status(timeout_s=SECONDS_TO_ANSWER)).autoscaling_state
    is_launching = state.pending_instances or state.pending_instance_requests
    return not is_launching and any(request.id.hex() in it.details for it in state.infeasible_gang_resource_requests)


class _NoStandingRequest(FixedScalingPolicy):
    """Train's own request replaces the user's `request_resources`, and keeps nodes for three minutes after a kill.

    The job's placement group asks for the same, and ends with the job.
    """

    def _send_resource_request(self) -> None:
        pass

    _maybe_send_resource_request = _cancel_resource_request = _send_resource_request


class LeanTrainer(DataParallelTrainer):
    """Leaves nothing behind on a cluster. Not TorchTrainer, which listens on every interface even for one worker."""

    def _create_default_callbacks(self) -> list[Any]:
        # Ray's cleaner is a detached actor that needs the dashboard. Without one it would outlive the sweep for ever.
        # Ray Data's manager would be one more process for each worker, with nothing to do.
        unwanted = PlacementGroupCleanerCallback, DatasetsCallback
        return [callback for callback in super()._create_default_callbacks() if not isinstance(callback, unwanted)]

    def _initialize_and_run_controller(self, **parts: Any) -> Any:
        parts["scaling_policy"] = _NoStandingRequest(parts["scaling_policy"].scaling_config)
        return super()._initialize_and_run_controller(**parts)


class SilentCallback(TrialProgressCallback):
    """Takes the place of the callback that Tune would add, which keeps every trial even when it prints nothing."""

    def __init__(self) -> None:
        pass

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        pass

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        pass


def forget_ended_trials(tune_controller: Any) -> None:
    """Tune would keep each, and write them all out at the end."""
    controller = tune_controller._tune_controller
    ended = controller._stopped_trials - controller._trial_to_actor.keys()
    controller._trials[:] = [kept for kept in controller._trials if kept not in ended]
    controller._stopped_trials -= ended
    controller._trials_to_cache -= ended
