# What Dev-E and Review-E have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: every-worker
spec:
  podManagementPolicy: Parallel
  template:
    spec:
      # A worker drains in 45 s.
      terminationGracePeriodSeconds: 60
      # Kubernetes allows an unmasked /proc only to a pod in a user namespace of its own.
      hostUsers: false
      containers:
        - name: rig
          env:
            - { name: RIG_CONFIG, value: /etc/rig/rig.toml }
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          envFrom:
            - secretRef: { name: model }
            - secretRef: { name: api }
            - secretRef: { name: store }
          ports:
            - { name: health, containerPort: 7282 }
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          # Patient, because a build can take all of the pod's CPU, and a restart interrupts a turn.
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
            # rig's bubblewrap makes namespaces and mounts a fresh /proc.
            # The runtime's profiles forbid both, and the kernel refuses a new /proc while the old one is masked.
            procMount: Unmasked
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
          volumeMounts:
            - { name: config, mountPath: /etc/rig, readOnly: true }
            - { name: data, mountPath: /var/lib/rig }
            - { name: home, mountPath: /home/rig }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
