# kubectl apply -k deploy. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evalmesh
resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/orchestrator.yaml
  - kubernetes/example.yaml
images:
  # Where you pushed the image.
  - { name: evalmesh, newName: registry.example.com/evalmesh, newTag: 0.1.0 }
configMapGenerator:
  - { name: nats, files: [nats.conf, nats-tls.conf] }
  - { name: orchestrator, files: [evalmesh.yaml] }
secretGenerator:
  - { name: nats-passwords, envs: [.env] }
  - { name: nats-tls, files: [tls/nats/ca.pem, tls/nats/cert.pem, tls/nats/key.pem] }
  - {
      name: orchestrator-tls,
      files: [tls/orchestrator/ca.pem, tls/orchestrator/cert.pem, tls/orchestrator/key.pem],
    }
  - { name: example-tls, files: [tls/example/ca.pem, tls/example/cert.pem, tls/example/key.pem] }
