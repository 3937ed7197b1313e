{{- with .Values.seccompInstaller }}
{{- if .enabled }}
{{- $namespace := .namespace | default (printf "%s-seccomp" (printf "%s-%s" $.Release.Namespace $.Release.Name | trunc 55)) }}
{{- $name := include "computers.name" $ }}
{{- if .createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels: {{- include "computers.labels" $ | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-seccomp
  namespace: {{ quote $namespace }}
  labels: {{- include "computers.labels" $ | nindent 4 }}
binaryData:
  {{ include "computers.profileFile" $ }}: {{ $.Files.Get "files/seccomp.json" | b64enc }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-seccomp
  namespace: {{ quote $namespace }}
  labels: {{- include "computers.labels" $ | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "computers.labels" $ | nindent 6 }}
      app.kubernetes.io/component: seccomp
  # A new gateway selects the new profile at once, so no node should wait its turn.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {{- include "computers.labels" $ | nindent 8 }}
        app.kubernetes.io/component: seccomp
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      imagePullSecrets: {{- include "computers.pullSecrets" .imagePullSecrets | indent 8 }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $.Values.workers.nodeSelector | toJson }}
      # A RuntimeClass may add tolerations to a worker.
      tolerations: [{operator: Exists}]
      securityContext: {{- include "computers.podSecurity" $ | nindent 8 }}
      initContainers:
        - name: install
          image: {{ quote .image }}
          command:
            - sh
            - -ec
            - cp "/profile/$0" "/profiles/$0.$HOSTNAME"; mv "/profiles/$0.$HOSTNAME" "/profiles/$0"
            - {{ include "computers.profileFile" $ }}
          securityContext: {{- include "computers.containerSecurity" $ | nindent 12 }}
            runAsNonRoot: false
            runAsUser: 0
            seLinuxOptions: {type: spc_t}
          resources: &resources
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 32Mi}
          volumeMounts:
            - {name: profile, mountPath: /profile, readOnly: true}
            - {name: profiles, mountPath: /profiles}
      containers:
        - name: rest
          image: {{ quote .image }}
          command: [sleep, "2147483647"]
          securityContext: {{- include "computers.containerSecurity" $ | nindent 12 }}
          resources: *resources
      volumes:
        - name: profile
          configMap: {name: {{ $name }}-seccomp}
        - name: profiles
          hostPath: {path: {{ printf "%s/seccomp/profiles" .kubeletDir | clean | quote }}, type: DirectoryOrCreate}
{{- end }}
{{- end }}
