# Speech takes its 8 GPUs back. One job of vision is preempted and waits.
apiVersion: batch/v1
kind: Job
metadata:
  name: speech-train
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: speech
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            limits:
              example.com/gpu: 4
