# Has quota but no node while train runs: 6 GPUs are free, but not on one node.
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  parallelism: 1
  completions: 1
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
              example.com/gpu: 6
