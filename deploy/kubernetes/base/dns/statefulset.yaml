apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bulkhead-dns
  labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
spec:
  replicas: 2
  serviceName: bulkhead-dns-servers
  podManagementPolicy: Parallel
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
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
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
      terminationGracePeriodSeconds: 30
      containers:
        - name: dns
          image: bulkhead
          args:
            - dns
            - --name=$(POD_NAME).$(BULKHEAD_SITE)
            - --data=/var/lib/bulkhead
            - --ca=/etc/bulkhead/control-ca.pem
            - --listen=:8053
            - --health=:8081
          envFrom:
            - configMapRef: {name: bulkhead-dns}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: BULKHEAD_CONTROL
              valueFrom:
                configMapKeyRef: {name: bulkhead-site, key: BULKHEAD_CONTROL}
            - name: BULKHEAD_SITE
              valueFrom:
                configMapKeyRef: {name: bulkhead-site, key: BULKHEAD_SITE}
            - name: BULKHEAD_TOKEN
              valueFrom:
                secretKeyRef: {name: bulkhead-site, key: dns-token}
          ports:
            - {name: dns, containerPort: 8053, protocol: UDP}
            - {name: dns-tcp, containerPort: 8053, protocol: TCP}
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          lifecycle:
            # Until the load balancer has stopped sending queries here.
            preStop:
              sleep: {seconds: 15}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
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
            secretName: bulkhead-site
            items: [{key: control-ca.pem, path: control-ca.pem}]
  # Its copy of the fleet, by which it starts with control down.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
