package caddymodule

import (
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

func TestKubernetesBlockAdaptsToJSON(t *testing.T) {
	wantBackendJSON(t, new(KubernetesBackend), `image worker:1
		pull_policy Always
		pull_secrets one two
		kubeconfig /absent
		context staging
		namespace computers
		storage_class fast
		storage_size 10Gi
		seccomp_profile Localhost profiles/p.json
		user 2000
		runtime_class gvisor
		requests 1 1Gi
		limits 2 4Gi
		schedule_timeout 1m
		node_selector pool browsers
		toleration example.org/pool=browsers:NoSchedule
		toleration spot
		label team a
		annotation note b
		env TZ UTC
		chromium /opt/chrome`,
		`{"image": "worker:1", "pull_policy": "Always", "pull_secrets": ["one", "two"], "kubeconfig": "/absent", "context": "staging",
		"namespace": "computers", "storage_class": "fast", "storage_size": "10Gi",
		"seccomp_profile": {"type": "Localhost", "localhost_profile": "profiles/p.json"}, "user": 2000, "runtime_class": "gvisor",
		"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "4Gi"}, "schedule_timeout": "1m",
		"node_selector": {"pool": "browsers"},
		"tolerations": [{"key": "example.org/pool", "value": "browsers", "effect": "NoSchedule"}, {"key": "spot"}],
		"labels": {"team": "a"}, "annotations": {"note": "b"}, "env": {"TZ": "UTC"}, "chromium": "/opt/chrome"}`)
}

func TestKubernetesMistakesNameTheirLineAndRemedy(t *testing.T) {
	wantBackendMistakes(t, func() caddyfile.Unmarshaler { return new(KubernetesBackend) }, map[string]string{
		"user 0":                            "never run as root",
		"user root":                         "numeric uid",
		"namespace My_Space":                "lower case",
		"pull_policy sometimes":             "IfNotPresent",
		"seccomp_profile Unconfined":        "RuntimeDefault",
		"seccomp_profile Localhost /p.json": "relative",
		"limits 2Gi":                        "such as 500m 1Gi",
		"limits 1 512m":                     "at least 256Mi",
		"requests 4 1Gi\nlimits 1 1Gi":      "above its limit",
		"storage_size big":                  "quantity",
		"schedule_timeout 30":               "such as 45s",
		"toleration a=b:Never":              "NoSchedule",
		"label caddy-computers/user me":     "choose another",
	})
}
