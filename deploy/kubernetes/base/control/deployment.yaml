apiVersion: apps/v1
kind: Deployment
metadata:
  name: bulkhead-control
  labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: control}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: control}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: control}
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
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: control}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: control}
      terminationGracePeriodSeconds: 30
      containers:
        - name: control
          image: bulkhead
          args:
            - control
            - --data=/var/lib/bulkhead
            - --admin=:8070
            - --key-file=/etc/bulkhead/secret.key
          envFrom:
            - configMapRef: {name: bulkhead-control}
          env:
            - name: BULKHEAD_DATABASE
              valueFrom:
                secretKeyRef: {name: bulkhead-control, key: database}
            - name: BULKHEAD_TOKEN
              valueFrom:
                secretKeyRef: {name: bulkhead-control, key: token}
          ports:
            - {name: admin, containerPort: 8070}
          # A new release migrates the store before it answers.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          lifecycle:
            # Until the Service has stopped sending calls here.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/bulkhead}
            - {name: key, mountPath: /etc/bulkhead, readOnly: true}
      volumes:
        # All state is in PostgreSQL.
        - name: data
          emptyDir: {}
        - name: key
          secret:
            secretName: bulkhead-control
            items: [{key: secret.key, path: secret.key}]
            # 0440: the file is root's, and is read through fsGroup.
            defaultMode: 288
