# An autoscaling cluster on AWS. Set the image, which the nodes must be able to pull, and the bucket, then:
#     aws cloudformation deploy --template-file aws-roles.yaml --stack-name dail --capabilities CAPABILITY_NAMED_IAM \
#         --parameter-overrides Bucket=YOUR-BUCKET
#     ray up ray-cluster.yaml
#     ray exec ray-cluster.yaml 'dail doctor --address auto --store s3://YOUR-BUCKET/results --wait 1800'
#     ray exec ray-cluster.yaml --tmux 'dail sweep table3 --address auto --store s3://YOUR-BUCKET/results'
#     ray down ray-cluster.yaml
# `ray up` makes a token, if ~/.ray/auth_token has none, and gives it to each node.
cluster_name: dail
auth_mode: token
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR-REGISTRY/dail:latest
  container_name: dail
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # the head runs the driver, the broker and the trials, and no training
    node_config:
      InstanceType: m6i.2xlarge
      IamInstanceProfile: { Name: dail-head }
      # It has Docker, NVIDIA's runtime and a current driver. Ray's default image is too old for torch.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: &disk
        - { DeviceName: /dev/sda1, Ebs: { VolumeSize: 200, VolumeType: gp3 } }
  gpu:
    min_workers: 0
    max_workers: 8
    resources: { CPU: 4, GPU: 1 }
    node_config:
      InstanceType: g5.xlarge
      IamInstanceProfile: { Name: dail-worker }
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: { MarketType: spot }

setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
