{{- if .Values.test.enabled }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "computers.name" . }}-test
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "computers.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  imagePullSecrets: {{- include "computers.pullSecrets" .Values.imagePullSecrets | indent 4 }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  securityContext: {{- include "computers.podSecurity" . | nindent 4 }}
  containers:
    - name: open-page
      image: {{ quote .Values.image }}
      imagePullPolicy: {{ .Values.imagePullPolicy }}
      securityContext: {{- include "computers.containerSecurity" . | nindent 8 }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {cpu: 500m, memory: 64Mi}
      command: [sh, -c, {{ .Files.Get "files/open-page.sh" | replace "$" "$$" | toJson }}]
      env:
        - name: GATEWAY
          value: http://{{ include "computers.name" . }}:{{ .Values.service.port }}
        - name: KEY
          valueFrom:
            secretKeyRef: {name: {{ include "computers.secretName" . }}, key: test-key}
{{- end }}
