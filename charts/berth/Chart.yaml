apiVersion: v2
name: berth
description: A job queue for Kubernetes that starts a job only when it has both quota and nodes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.28.0-0'
