# Runs at once. It takes 10 of the queue's 16 GPUs and leaves 3 free on each node.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  parallelism: 2
  completions: 2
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
              example.com/gpu: 5
