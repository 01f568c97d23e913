# The hosts of one cluster. Apply it with `kubectl apply -k`; see docs/kubernetes.md.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: tickshard
spec:
  # With fewer than two, a drain can leave its players nowhere to go.
  replicas: 3
  scheduling: Distributed
  strategy:
    type: RollingUpdate
    # Agones takes no 0 for either.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 1
  # A host with players is Allocated, and the fleet never removes it. This marks those that it would have removed.
  allocationOverflow:
    labels:
      tickshard/surplus: "true"
  template:
    spec:
      # The server advertises the first. Agones gives TCP and UDP one number on the node.
      ports:
        - name: players
          portPolicy: Dynamic
          protocol: TCPUDP
          containerPort: 7400
      # The server reports every 2 s.
      health:
        initialDelaySeconds: 15
        periodSeconds: 5
        failureThreshold: 3
      # A node's drain may evict a host, within budget.yaml. The cluster autoscaler may not: it waits ten minutes at most.
      eviction:
        safe: OnUpgrade
      template:
        metadata:
          labels:
            app.kubernetes.io/name: tickshard
        spec:
          # drain_s and two minutes.
          terminationGracePeriodSeconds: 1920
          # Kubernetes would name variables after the Services, and so among the server's own TICKSHARD_*.
          enableServiceLinks: false
          # Two hosts on one node pin their shards to the same cores, unless the kubelet gives each its own.
          affinity:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels:
                        app.kubernetes.io/name: tickshard
          containers:
            - name: tickshard
              image: tickshard
              args: [serve, --config, /etc/tickshard/config.toml]
              envFrom:
                - secretRef:
                    name: tickshard
              env:
                # Named, so that no pod starts without it: each would be a server of its own.
                - name: TICKSHARD_STORE
                  valueFrom:
                    secretKeyRef:
                      name: tickshard
                      key: TICKSHARD_STORE
                - name: TICKSHARD_LOG_FORMAT
                  value: json
              ports:
                - name: admin
                  containerPort: 7401
              # For the Services. Agones adds the liveness probe.
              readinessProbe:
                httpGet:
                  path: /readyz
                  port: admin
                periodSeconds: 2
                failureThreshold: 2
              # One core more than `shards`, for the world, the store and the API.
              resources:
                requests: { cpu: "3", memory: 2Gi }
                limits: { cpu: "3", memory: 2Gi }
              # Here and not on the pod, where it would bind Agones's sidecar too.
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
                # Where this blocks io_uring the server uses epoll.
                seccompProfile:
                  type: RuntimeDefault
              volumeMounts:
                - name: config
                  mountPath: /etc/tickshard
                  readOnly: true
                - name: certificate
                  mountPath: /run/certificate
                  readOnly: true
                - name: data
                  mountPath: /var/lib/tickshard
          volumes:
            - name: config
              configMap:
                name: tickshard
            - name: certificate
              secret:
                secretName: tickshard-tls
            - name: data
              emptyDir: {}
