# Waits for quota while train runs: it needs 8 GPUs, and the queue has 6 left.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "120"]
          resources:
            requests:
              cpu: 1
              memory: 1Gi
            limits:
              example.com/gpu: 2
