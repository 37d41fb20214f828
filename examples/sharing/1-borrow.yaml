# Both run at once, one of them on the quota of speech.
apiVersion: batch/v1
kind: Job
metadata:
  name: vision-a
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: vision
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            limits:
              example.com/gpu: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: vision-b
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: vision
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            limits:
              example.com/gpu: 8
