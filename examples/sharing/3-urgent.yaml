# Preempts speech-train by priority. Vision is within its quota by now, so its job stays.
apiVersion: batch/v1
kind: Job
metadata:
  name: speech-fix
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: speech
    kueue.x-k8s.io/priority-class: urgent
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
