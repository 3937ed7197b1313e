{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "computers.metadata" $ | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if or .tlsSecret (and .previewHost .previewTLSSecret) }}
  tls:
    {{- if .tlsSecret }}
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
    {{- end }}
    {{- if and .previewHost .previewTLSSecret }}
    - {hosts: [{{ quote .previewHost }}], secretName: {{ quote .previewTLSSecret }}}
    {{- end }}
  {{- end }}
  rules:
    {{- range list (required "set ingress.host to the gateway's public name" .host) .previewHost | compact }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "computers.name" $ | quote }}, port: {name: http}}
    {{- end }}
{{- end }}
{{- end }}
