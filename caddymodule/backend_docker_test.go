package caddymodule

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

func wantBackendJSON(t *testing.T, backend caddyfile.Unmarshaler, lines, want string) {
	t.Helper()
	if err := backend.UnmarshalCaddyfile(caddyfile.NewTestDispenser("backend {\n" + lines + "\n}")); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(backend); err != nil || string(got) != strings.Join(strings.Fields(want), "") {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

// wantBackendMistakes puts each mistake on the third line of a block.
func wantBackendMistakes(t *testing.T, newBackend func() caddyfile.Unmarshaler, mistakes map[string]string) {
	t.Helper()
	for line, want := range mistakes {
		err := newBackend().UnmarshalCaddyfile(caddyfile.NewTestDispenser("backend {\nimage worker:1\n" + line + "\n}"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Testfile:3") {
			t.Errorf("%s: got %v, want %q at line 3", line, err, want)
		}
	}
}

func TestDockerBlockAdaptsToJSON(t *testing.T) {
	t.Setenv("WORKER_IMAGE", "worker:1")
	wantBackendJSON(t, new(DockerBackend), `host unix:///run/engine.sock
		image {env.WORKER_IMAGE}
		data_dir /var/lib/computers
		user 2000:2000
		network agents
		runtime runsc
		exec_only
		memory 4GiB
		cpus 1.5
		processes 512
		env TZ UTC
		mount /srv/docs /mnt/docs
		mount cache /mnt/cache RW
		chromium /opt/chrome`,
		`{"host": "unix:///run/engine.sock", "image": "{env.WORKER_IMAGE}", "data_dir": "/var/lib/computers", "user": "2000:2000",
		"network": "agents", "runtime": "runsc", "exec_only": true, "memory": "4GiB", "cpus": 1.5, "processes": 512, "env": {"TZ": "UTC"},
		"mounts": [{"source": "/srv/docs", "target": "/mnt/docs"}, {"source": "cache", "target": "/mnt/cache", "writable": true}],
		"chromium": "/opt/chrome"}`)
}

func TestDockerMistakesNameTheirLineAndRemedy(t *testing.T) {
	wantBackendMistakes(t, func() caddyfile.Unmarshaler { return new(DockerBackend) }, map[string]string{
		"user 0":               "never run as root",
		"host ssh://engine":    "ssh -L",
		"network host":         "docker network create",
		"data_dir data":        "absolute",
		"memory 2":             "such as 2GiB",
		"cpus none":            "such as 1.5",
		"cpus Inf":             "from 0.01",
		"processes 5":          "at least 128",
		"mount /a:/b":          "a source, a target",
		"mount /a /b writable": "ro or rw",
		"mount /a /computer":   "choose a target",
		"env COMPUTER_LINK x":  "choose another",
		"chromium chrome":      "absolute",
		"privileged":           "the options here are",
	})
}
