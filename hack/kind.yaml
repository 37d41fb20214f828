# A cluster for `make test-kind`. The tests bring simulated nodes, so its one real node must be cordoned.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
    kubeadmConfigPatches:
      # The default limits of 20 and 50 requests a second would make the tests crawl.
      - |
        kind: ClusterConfiguration
        controllerManager:
          extraArgs:
            kube-api-qps: "1000"
            kube-api-burst: "1000"
        scheduler:
          extraArgs:
            kube-api-qps: "1000"
            kube-api-burst: "1000"
