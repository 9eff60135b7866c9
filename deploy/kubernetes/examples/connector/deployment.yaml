apiVersion: apps/v1
kind: Deployment
metadata:
  name: bulkhead-connector
  labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: connector}
spec:
  replicas: 2
  minReadySeconds: 15
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: connector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: connector}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set a variable for each Service, and BULKHEAD_ variables are flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each start walks the whole volume, and opens its keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: connector}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: connector}
      terminationGracePeriodSeconds: 60
      containers:
        - name: connector
          image: bulkhead
          args:
            - connect
            - --data=/var/lib/bulkhead
            - --ca=/etc/bulkhead/control-ca.pem
            - --health=:8081
          envFrom:
            - configMapRef: {name: bulkhead-connector}
          env:
            - name: BULKHEAD_TOKEN
              valueFrom:
                secretKeyRef: {name: bulkhead-connector, key: token}
          ports:
            - {name: health, containerPort: 8081}
          # Ready once it has reached a node, so an update never leaves the tunnel without one.
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/bulkhead}
            - {name: trust, mountPath: /etc/bulkhead, readOnly: true}
      volumes:
        - name: trust
          secret:
            secretName: bulkhead-connector
            items: [{key: control-ca.pem, path: control-ca.pem}]
        - name: data
          emptyDir: {}
