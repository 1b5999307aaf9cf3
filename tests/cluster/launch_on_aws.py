"""`launch_on_aws.py FOLDER`: against a mock, what `ray up` and the head's autoscaler ask of AWS.

It writes outcome.json. It stops short of ssh, since the mock's instances are only records.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import boto3
import yaml
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler.sdk import bootstrap_config

deploy, mock = Path(sys.argv[1]), os.environ["AWS_ENDPOINT_URL"]
boto3.client("cloudformation").create_stack(
    StackName="dail",
    TemplateBody=(deploy / "aws-roles.yaml").read_text(),
    Parameters=[{"ParameterKey": "Bucket", "ParameterValue": "bucket"}],
    Capabilities=["CAPABILITY_NAMED_IAM"],
)
config = bootstrap_config(yaml.safe_load((deploy / "ray-cluster.yaml").read_text()), no_config_cache=True)
kinds = config["available_node_types"]
AWSNodeProvider(config["provider"], "dail").create_node(kinds["head"]["node_config"], {"kind": "head"}, 1)

iam = boto3.client("iam")
[head], [worker] = (
    iam.get_instance_profile(InstanceProfileName=kind["node_config"]["IamInstanceProfile"]["Name"])["InstanceProfile"][
        "Roles"
    ]
    for kind in (kinds["head"], kinds["gpu"])
)
statements = [
    statement
    for policy in boto3.resource("iam").Role(head["RoleName"]).attached_policies.all()
    for statement in policy.default_version.document["Statement"]
]
keys = boto3.client("sts").assume_role(RoleArn=head["Arn"], RoleSessionName="head")["Credentials"]

# From here on, the mock allows only what the head's role does.
urlopen(Request(f"{mock}/moto-api/reset-auth", b"0", {"Content-Type": "text/plain"}))
as_head = {
    "aws_access_key_id": keys["AccessKeyId"],
    "aws_secret_access_key": keys["SecretAccessKey"],
    "aws_session_token": keys["SessionToken"],
}
autoscaler = AWSNodeProvider(config["provider"] | {"aws_credentials": as_head}, "dail")
workers = autoscaler.create_node(kinds["gpu"]["node_config"], {"kind": "gpu"}, 1).values()
launched = [(it.instance_type, it.instance_lifecycle, it.iam_instance_profile["Arn"].split("/")[-1]) for it in workers]
autoscaler.terminate_nodes([it.id for it in workers])
try:
    boto3.client("iam", **as_head).list_users()
    is_confined = False
except iam.exceptions.ClientError:
    is_confined = True

outcome = {
    "launched": launched,
    "left": len(autoscaler.non_terminated_nodes({})),
    "may_pass_role": [it["Resource"] for it in statements if it["Action"] == "iam:PassRole"] == [worker["Arn"]],
    "is_confined": is_confined,
}
Path("outcome.json").write_text(json.dumps(outcome))
