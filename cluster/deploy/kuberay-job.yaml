# A sweep on Kubernetes, with KubeRay 1.7. Set the image and the bucket, make a service account `dail` that may read,
# write and delete in the bucket, then:
#     kubectl apply --filename kuberay-job.yaml
# To resume a job that has ended, `kubectl delete` it and apply it again. GPU nodes need NVIDIA's driver 580 or newer.
# KubeRay makes the token, keeps it in a Secret and gives it to each pod.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: dail-table3
spec:
  entrypoint: dail sweep table3 --address auto --device cuda --store s3://YOUR-BUCKET/results
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300 # the first node waits while the head decodes the images
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head runs the driver, the broker and the trials, and no training
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: dail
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
            serviceAccountName: dail
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: worker
                image: YOUR-REGISTRY/dail:latest
                resources:
                  limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
