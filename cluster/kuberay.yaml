# A KubeRay job and its shared volume. docs/clusters.md says how to run it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ray-warmstart
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-warmstart
spec:
  entrypoint: python /home/ray/job.py /home/ray/shared
  backoffLimit: 2 # a new cluster for each retry, in which the job resumes
  shutdownAfterJobFinishes: true
  # Every container, KubeRay's own too, meets Kubernetes' "restricted" security standard.
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 100
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: &image ray-warmstart:cpu
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            limits: {cpu: "1", memory: 1Gi}
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token} # KubeRay makes the token, in a Secret
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, securityContext: *unprivileged} # v2 sets restartPolicy: Never
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          securityContext: *user
          containers:
            - name: ray
              image: *image
              securityContext: *unprivileged
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts: &mounts
                - {name: shared, mountPath: /home/ray/shared}
          volumes: &volumes
            - name: shared
              persistentVolumeClaim: {claimName: ray-warmstart}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        template:
          spec:
            securityContext: *user
            containers:
              - name: ray
                image: *image
                securityContext: *unprivileged
                resources:
                  limits: {cpu: "4", memory: 8Gi}
                volumeMounts: *mounts
            volumes: *volumes
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        template:
          spec:
            securityContext: *user
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: ray-warmstart:gpu
                securityContext: *unprivileged
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes
