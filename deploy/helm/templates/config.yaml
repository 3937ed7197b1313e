apiVersion: v1
kind: ConfigMap
metadata: {{- include "computers.metadata" . | nindent 2 }}
data:
  Caddyfile: | {{- include "computers.caddyfile" . | nindent 4 }}
{{- if not .Values.signingKey.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "computers.name" .)).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "computers.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{- range list "signing-key" "test-key" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
