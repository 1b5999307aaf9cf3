# One image for the head and the workers. From the repository's root:
#     docker build --file cluster/deploy/Dockerfile --tag dail .
# torch's wheels bring their own CUDA libraries, so a GPU node needs only the driver: 580 or newer for CUDA 13.
FROM python:3.14-slim

# Under `ray up`, the head sets its workers up through ssh and rsync, and `ray exec --tmux` runs tmux in here.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends openssh-client rsync tmux \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/dail
COPY pyproject.toml README.md ./
COPY dail dail
COPY dail_core dail_core
COPY tune_spaces tune_spaces
COPY cluster/dail_cluster cluster/dail_cluster
COPY analysis/dail_analysis analysis/dail_analysis
# ray[default] adds the job server that KubeRay submits to, and boto3 lets the autoscaler start AWS nodes.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir . "ray[default]" boto3 && useradd --create-home --uid 1000 dail

# Ray sends one usage report even when told not to, unless it has nowhere to send it.
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none
# Where some Kubernetes clusters, such as Google's, mount the driver.
ENV PATH=$PATH:/usr/local/nvidia/bin LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000
WORKDIR /home/dail
CMD ["dail", "--help"]
