# Needs Kubernetes 1.28, and the Secrets gossiplearn and gossiplearn-rows: docs/deploy.md makes them.

# The name that nodes join. It lists pods that are not ready, because none is until they have met.
apiVersion: v1
kind: Service
metadata:
  name: gossiplearn-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: gossiplearn
  ports:
    - {name: gossip, port: 7946, targetPort: gossip}
---
# Predictions, from any pod that has a model.
apiVersion: v1
kind: Service
metadata:
  name: gossiplearn
spec:
  selector:
    app.kubernetes.io/name: gossiplearn
  ports:
    - {name: api, port: 8000, targetPort: api}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gossiplearn
spec:
  replicas: 18
  serviceName: gossiplearn-peers
  podManagementPolicy: Parallel  # In order, the first pod would wait for peers for ever.
  selector:
    matchLabels:
      app.kubernetes.io/name: gossiplearn
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gossiplearn
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would be GOSSIPLEARN_* variables, like the node's options.
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # Otherwise each start opens the state to the group.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node
          image: gossiplearn:local
          args:
            - node
            - --config=/etc/gossiplearn/cluster.toml
            - --token-file=/etc/gossiplearn/token
            - --data=/rows/$(INDEX).jsonl
            - --state=/var/lib/gossiplearn/state
            - --join=gossiplearn-peers
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          ports:
            - {name: gossip, containerPort: 7946}
            - {name: api, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 80Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cluster, mountPath: /etc/gossiplearn, readOnly: true}
            - {name: rows, mountPath: /rows, readOnly: true}
            - {name: state, mountPath: /var/lib/gossiplearn}
      volumes:
        - name: cluster
          secret: {secretName: gossiplearn, defaultMode: 0440}
        - name: rows
          secret: {secretName: gossiplearn-rows, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
