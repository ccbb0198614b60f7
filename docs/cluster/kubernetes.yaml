# A scheduler, workers, and a pod in which to run `dvc`. See docs/cluster.md.
apiVersion: v1
kind: Service
metadata: {name: corpusmill-scheduler}
spec:
  selector: {app: corpusmill, role: scheduler}
  ports: [{port: 8786}]
---
# Whoever reaches a Dask process can run code in it, so only these pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: corpusmill}
spec:
  podSelector: {matchLabels: {app: corpusmill}}
  policyTypes: [Ingress]
  ingress: [{from: [{podSelector: {matchLabels: {app: corpusmill}}}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: corpusmill-scheduler}
spec:
  replicas: 1
  selector: {matchLabels: {app: corpusmill, role: scheduler}}
  template:
    metadata: {labels: {app: corpusmill, role: scheduler}}
    spec:
      containers:
        - name: scheduler
          image: registry.example/corpusmill
          command: [dask, scheduler, --port, "8786", --no-dashboard]
          resources: {requests: {cpu: "1", memory: 2Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: corpusmill-workers}
spec:
  replicas: 4
  selector: {matchLabels: {app: corpusmill, role: worker}}
  template:
    metadata: {labels: {app: corpusmill, role: worker}}
    spec:
      containers:
        - name: workers
          image: registry.example/corpusmill
          command: [dask, worker, "tcp://corpusmill-scheduler:8786", --nworkers, "8", --nthreads, "1"]
          args: [--memory-limit, 2GiB, --local-directory, /scratch, --no-dashboard]
          envFrom: [{secretRef: {name: corpusmill-store}}]
          resources: {requests: {cpu: "8", memory: 16Gi, ephemeral-storage: 50Gi}, limits: {memory: 16Gi}}
          volumeMounts: [{name: scratch, mountPath: /scratch}]
      volumes: [{name: scratch, emptyDir: {}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: corpusmill-driver}
spec:
  serviceName: corpusmill-driver
  replicas: 1
  selector: {matchLabels: {app: corpusmill, role: driver}}
  template:
    metadata: {labels: {app: corpusmill, role: driver}}
    spec:
      containers:
        - name: driver
          image: registry.example/corpusmill
          command: [sleep, infinity]
          workingDir: /workspace
          envFrom: [{secretRef: {name: corpusmill-store}}]
          resources: {requests: {cpu: "4", memory: 8Gi}}
          volumeMounts: [{name: workspace, mountPath: /workspace}]
  volumeClaimTemplates:
    - metadata: {name: workspace}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 500Gi}}}
