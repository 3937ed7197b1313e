# The gateway image, from `make push`.
image: computer-gateway:dev
imagePullPolicy: IfNotPresent
# Names of Secrets, for the gateway and for workers.
imagePullSecrets: []
replicas: 1
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []
podAnnotations: {}

# Where browsers reach the gateway. The default is https:// and ingress.host,
# or http://localhost:8080, which suits `kubectl port-forward`.
publicURL: ""
allowedOrigins: []
# Caddyfile text for the computers block: agents, matrix, idle_timeout and so
# on. It goes into a ConfigMap, so write secrets as {env.NAME}.
computers: ""
# The gateway's environment, as in a Pod.
env: []
envFrom: []

signingKey:
  # A Secret with the keys signing-key and, for `helm test`, test-key. Without
  # one, the chart generates them once. Tools that only render the chart, such
  # as Argo CD, would generate them at every sync.
  existingSecret: ""

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # A wildcard such as "*.apps.example.net" turns app previews on.
  previewHost: ""
  # A Secret with a certificate for that wildcard.
  previewTLSSecret: ""
  annotations: {}
  # The addresses whose X-Forwarded-For is believed: your ingress controller's.
  trustedProxies: [private_ranges]

workers:
  image: computer-worker:dev
  imagePullPolicy: IfNotPresent
  storage:
    className: ""
    size: 5Gi
    # An existing claim, in which each computer gets a folder instead.
    sharedClaim: ""
  requests: {cpu: 250m, memory: 512Mi}
  limits: {cpu: "2", memory: 2Gi}
  scheduleTimeout: 20s
  runtimeClassName: ""
  nodeSelector: {}
  # Each has a key, and may have a value and an effect.
  tolerations: []
  labels: {}
  annotations: {}
  env: {}
  # {type: RuntimeDefault}, or {type: Localhost, localhostProfile: <path>}. The
  # default is the profile that seccompInstaller installs, if that is enabled.
  seccompProfile: {}

# A DaemonSet that puts the workers' seccomp profile on every node that they
# may run on. It needs a hostPath, so it has a namespace of its own.
seccompInstaller:
  enabled: true
  # The default is <release namespace>-<release>-seccomp.
  namespace: ""
  createNamespace: true
  # Any image with a POSIX shell.
  image: busybox:1.37
  # Names of Secrets in the installer's namespace.
  imagePullSecrets: []
  kubeletDir: /var/lib/kubelet

networkPolicy:
  enabled: true
  # Where workers may send DNS queries, as NetworkPolicy peers.
  dns:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
  # Refused as well as the private and metadata ranges. Add your Pod, Service
  # and node ranges and the API server's address if they are public ones.
  blockedCIDRs: []
  # More egress rules for workers, as in a NetworkPolicy.
  extraEgress: []

test:
  # Adds the agent helm-test, which `helm test` uses to open a page.
  enabled: true
