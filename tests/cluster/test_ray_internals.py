"""When a new Ray moves one of its private names, the test that fails here says which."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ADVICE = "Ray has changed this: adapt cluster/dail_cluster/ray_internals.py"
TRAINER = "ray.train.v2.api.data_parallel_trainer:DataParallelTrainer"
POLICY = "ray.train.v2._internal.execution.scaling_policy"


@pytest.mark.parametrize(
    "name",
    [
        "ray._private.ray_constants:DEBUG_AUTOSCALING_STATUS",
        "ray._raylet:AuthenticationTokenLoader.instance",
        "ray._raylet:AuthenticationTokenLoader.reset_cache",
        "ray._raylet:GcsClient",
        "ray._raylet:InnerGcsClient.internal_kv_get",
        "ray._raylet:InnerGcsClient.get_cluster_status",
        "ray.autoscaler._private.util:format_readonly_node_type",
        "ray.core.generated.autoscaler_pb2:GetClusterStatusReply.AUTOSCALING_STATE_FIELD_NUMBER",
        "ray.core.generated.autoscaler_pb2:AutoscalingState.PENDING_INSTANCES_FIELD_NUMBER",
        "ray.core.generated.autoscaler_pb2:AutoscalingState.PENDING_INSTANCE_REQUESTS_FIELD_NUMBER",
        "ray.core.generated.autoscaler_pb2:AutoscalingState.INFEASIBLE_GANG_RESOURCE_REQUESTS_FIELD_NUMBER",
        "ray.core.generated.autoscaler_pb2:GangResourceRequest.DETAILS_FIELD_NUMBER",
        "ray.train.v2._internal.callbacks.datasets:DatasetsCallback",
        "ray.train.v2._internal.callbacks.placement_group_callback:PlacementGroupCleanerCallback",
        "ray.tune.progress_reporter:TrialProgressCallback",
        f"{POLICY}:FixedScalingPolicy",
    ],
)
def test_a_name_is_still_there(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"{name} is gone. {ADVICE}", pytrace=False)


@pytest.mark.parametrize(
    ("user", "names"),
    [
        ("ray._private.services:get_node_ip_address", "ray_constants.ENABLE_RAY_CLUSTER"),
        ("ray._private.worker", "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
        ("ray.autoscaler._private.monitor", '"autoscaler_report" format_readonly_node_type'),
        ("ray.autoscaler._private.autoscaler:AutoscalerSummary", "node_type_mapping"),
        (f"{TRAINER}.fit", "self._create_default_callbacks( self._initialize_and_run_controller( scaling_policy="),
        (f"{POLICY}:ScalingPolicy", "self._send_resource_request( self._cancel_resource_request("),
        (f"{POLICY}:FixedScalingPolicy", "self._maybe_send_resource_request("),
        ("ray.tune.utils.callback:_create_default_callbacks", "TrialProgressCallback"),
        (
            "ray.tune.execution.tune_controller",
            "self._tune_controller self._trials self._stopped_trials self._trial_to_actor self._trials_to_cache",
        ),
    ],
)
def test_ray_still_uses_what_dail_overrides(user, names):
    """An override of a name that Ray has dropped would do nothing, and raise nothing."""
    source = inspect.getsource(pkgutil.resolve_name(user))
    assert [name for name in names.split() if name not in source] == [], ADVICE


def test_no_other_module_imports_a_private_part_of_ray():
    private = re.compile(r"^\s*(from|import) ray\S*(\._|\.v2\b|\.generated|\.experimental| import _)", re.MULTILINE)
    files = [path for package in ("dail", "cluster", "tune_spaces") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in files if private.search(path.read_text())] == ["ray_internals.py"]
