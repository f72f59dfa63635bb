apiVersion: v1
kind: Service
metadata: { name: orchestrator }
spec:
  selector: { app: orchestrator }
  ports:
    - { name: api, port: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: orchestrator }
spec:
  replicas: 2
  selector: { matchLabels: { app: orchestrator } }
  template:
    metadata: { labels: { app: orchestrator, nats-client: "true" } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: orchestrator } }
      # Keep it 10 s above drainMs.
      terminationGracePeriodSeconds: 30
      containers:
        - name: orchestrator
          image: evalmesh
          args: [serve, --config, /etc/evalmesh/evalmesh.yaml, --no-first-key]
          env:
            - name: NATS_ORCHESTRATOR_PASSWORD
              valueFrom: { secretKeyRef: { name: nats-passwords, key: NATS_ORCHESTRATOR_PASSWORD } }
            # For the example services.
            - { name: NODE_EXTRA_CA_CERTS, value: /tls/ca.pem }
          ports:
            - { name: api, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: api, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            # A full store must not take every replica away from those who would revoke or erase.
            httpGet: { path: "/readyz?exclude=room", port: api, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: HTTPS }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: "1", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/evalmesh, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: tls, mountPath: /tls, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: orchestrator } }
        # Created by hand, under a fixed name, so that a new key reaches running pods.
        - { name: keys, secret: { secretName: signing-keys, defaultMode: 288 } } # 0440
        - { name: tls, secret: { secretName: orchestrator-tls, defaultMode: 288 } } # 0440
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: orchestrator }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: orchestrator } }
