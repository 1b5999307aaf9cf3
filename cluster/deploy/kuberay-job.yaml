# A sweep on Kubernetes. Set the image and the bucket, give the pods access to the bucket, then:
#     kubectl apply --filename kuberay-job.yaml
# KubeRay makes the token, keeps it in a Secret and gives it to each pod. Applying the job anew resumes the sweep.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: dail-table3
spec:
  entrypoint: dail sweep table3 --address auto --store s3://YOUR-BUCKET/results
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head runs the driver, the broker and the trials, and no training
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: YOUR-REGISTRY/dail:latest
              resources:
                limits: { cpu: "4", memory: 16Gi }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: worker
                image: YOUR-REGISTRY/dail:latest
                resources:
                  limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
