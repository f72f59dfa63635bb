apiVersion: v1
kind: Service
metadata: { name: example-executor }
spec:
  selector: { app: example-executor }
  ports:
    - { port: 8081 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: example-executor }
spec:
  selector: { matchLabels: { app: example-executor } }
  template:
    metadata: { labels: { app: example-executor } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: executor
          image: evalmesh
          command: [node, example/executor.mjs]
          env:
            - { name: LISTEN_HOST, value: 0.0.0.0 }
            - { name: PORT, value: "8081" }
            - { name: TLS_DIR, value: /tls }
          # The gRPC probe does not speak TLS.
          readinessProbe: { tcpSocket: { port: 8081 } }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: example-tls, defaultMode: 288 } } # 0440
---
apiVersion: v1
kind: Service
metadata: { name: example-evaluator }
spec:
  selector: { app: example-evaluator }
  ports:
    - { port: 8081 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: example-evaluator }
spec:
  selector: { matchLabels: { app: example-evaluator } }
  template:
    metadata: { labels: { app: example-evaluator } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: evaluator
          image: evalmesh
          command: [node, example/evaluator.mjs]
          env:
            - { name: LISTEN_HOST, value: 0.0.0.0 }
            - { name: PORT, value: "8081" }
            - { name: TLS_DIR, value: /tls }
          # The gRPC probe does not speak TLS.
          readinessProbe: { tcpSocket: { port: 8081 } }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: example-tls, defaultMode: 288 } } # 0440
