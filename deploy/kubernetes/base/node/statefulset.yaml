apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bulkhead-node
  labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
spec:
  replicas: 3
  serviceName: bulkhead-nodes
  # A node that cannot start, as in a lost zone, must not hold up the others.
  podManagementPolicy: Parallel
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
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
      # A volume ties its pod to a zone for good, so the first placement must be right.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
      # More than --drain-delay, --drain-timeout and 10 s.
      terminationGracePeriodSeconds: 60
      containers:
        - name: node
          image: bulkhead
          args:
            - node
            - --name=$(POD_NAME).$(BULKHEAD_SITE)
            - --data=/var/lib/bulkhead
            - --ca=/etc/bulkhead/control-ca.pem
            - --http=:8080
            - --https=:8443
            - --admin=:8070
            - --health=:8081
            # A name outlasts the pod's address, so peers meet again with control down.
            - --peer=$(POD_NAME).bulkhead-nodes:7000
            # DNS servers in this cluster reach the pod, and others the load balancer.
            - --probe=[$(POD_IP)]:8080,[$(BULKHEAD_PUBLIC_IP)]:80
            # The default follows the machine's cores, and a change redraws every shard.
            - --workers=8
            - --drain-delay=10s
            - --drain-timeout=30s
          envFrom:
            - configMapRef: {name: bulkhead-site}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: BULKHEAD_STAGE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['bulkhead/stage']"}
            # Kubernetes copies this label from the pod's machine.
            - name: BULKHEAD_ZONE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}
            - name: BULKHEAD_TOKEN
              valueFrom:
                secretKeyRef: {name: bulkhead-site, key: node-token}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 8070}
            - {name: health, containerPort: 8081}
            - {name: peer, containerPort: 7000}
          # It looks up the name in --peer first, which can take a minute with cluster DNS down.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 150
          # Three failures take as long as --drain-delay, so a stopping pod still gets
          # the clients of a load balancer that is slow to notice.
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          # The supervisor replaces its own processes, so this is the last resort.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          # No limit on CPU: throttling stops every shard for one tenant's load.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 12Gi}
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
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
