apiVersion: v1
kind: Service
metadata: { name: nats }
spec:
  clusterIP: None
  # A node is not ready until it has found the others.
  publishNotReadyAddresses: true
  selector: { app: nats }
  ports:
    - { name: client, port: 4222 }
    - { name: cluster, port: 6222 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: nats }
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: nats } }
  template:
    metadata: { labels: { app: nats } }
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
          whenUnsatisfiable: DoNotSchedule
          labelSelector: { matchLabels: { app: nats } }
      containers:
        - name: nats
          image: nats:2.15-alpine
          command: [nats-server, --config, /etc/nats/nats-tls.conf]
          envFrom:
            - secretRef: { name: nats-passwords }
          env:
            - { name: NATS_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: NATS_LISTEN, value: "0.0.0.0:4222" }
            - { name: NATS_CLUSTER_LISTEN, value: "0.0.0.0:6222" }
            - { name: NATS_MONITOR, value: "0.0.0.0:8222" }
            - { name: NATS_STORE_DIR, value: '"/data"' }
            - name: NATS_ROUTES
              value: >-
                ["nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats:6222"]
          # Only a node that has caught up passes this, so a rolling update keeps the quorum.
          startupProbe:
            httpGet: { path: /healthz, port: 8222 }
            periodSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: 8222 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: tls, mountPath: /tls, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: nats } }
        - { name: tls, secret: { secretName: nats-tls, defaultMode: 288 } } # 0440
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 50Gi } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: nats }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: nats } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: nats }
spec:
  podSelector: { matchLabels: { app: nats } }
  ingress:
    - from: [{ podSelector: { matchLabels: { app: nats } } }]
      ports: [{ port: 6222 }]
    - from: [{ podSelector: { matchLabels: { nats-client: "true" } } }]
      ports: [{ port: 4222 }]
