# Five shards of `tlscost load` as a Kubernetes indexed Job. Not run on a cluster: see load.md.
#
#   START_AT=$(($(date +%s) + 120)) envsubst '$START_AT' < load-job.yaml | kubectl apply -f -
#
# Set the image, the URLs and the claim. The claim must be one that every pod can write to.
apiVersion: batch/v1
kind: Job
metadata:
  name: tlscost-load
spec:
  completionMode: Indexed
  completions: 5
  parallelism: 5
  # A pod that starts again has missed its windows.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app: tlscost-load
    spec:
      restartPolicy: Never
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: tlscost-load
      containers:
        - name: load
          image: registry.example/tlscost
          command: [tlscost, load]
          args:
            - http://server.example/page
            - https://server.example/page
            - --duration=60s
            - --shard=auto
            - --start-at=${START_AT}
            - --output=/results/shard-{rank}.jsonl
          env:
            # Kubernetes sets JOB_COMPLETION_INDEX, but not the size. Keep this equal to completions.
            - name: JOB_COMPLETIONS
              value: "5"
          resources:
            requests:
              cpu: "1"
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: tlscost-results
