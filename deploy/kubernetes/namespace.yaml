apiVersion: v1
kind: Namespace
metadata:
  name: evalmesh
  labels: { pod-security.kubernetes.io/enforce: restricted }
