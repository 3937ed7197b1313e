package docker

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/backends/internal/workerconfig"
	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// checkKernel asks from inside a container, since the engine's kernel and runtime need not be the gateway's.
func (b *Backend) checkKernel(ctx context.Context, engine *client.Client) []backends.Finding {
	probe, err := b.runProbe(ctx, engine)
	if err != nil {
		return []backends.Finding{{Subject: "worker", Level: backends.Failure, Detail: "a trial container failed: " + err.Error(), Remedy: "rebuild the image with `make image`, and check the runtime and user options"}}
	}
	namespaces := backends.Finding{Subject: "user namespaces", Level: backends.OK, Detail: "they work in a container, as Chromium's sandbox needs"}
	if probe.NamespaceError != "" {
		namespaces.Level, namespaces.Detail = backends.Failure, probe.NamespaceError
		namespaces.Remedy = "allow unprivileged user namespaces on the engine's host (sysctl user.max_user_namespaces and kernel.unprivileged_userns_clone)"
	}
	return []backends.Finding{namespaces, workerconfig.LandlockFinding(probe.Landlock)}
}

func (b *Backend) runProbe(ctx context.Context, engine *client.Client) (probe contract.Probe, err error) {
	user := b.config.account(backends.Spec{})
	host := b.config.hostConfig(backends.Spec{}, user, mount.Mount{})
	host.Mounts, host.NetworkMode = nil, "none"
	_, output, err := runToEnd(ctx, engine, &container.Config{Image: b.config.Image, User: user.String(), Entrypoint: []string{contract.AgentPath, "probe"}}, host)
	if err == nil && json.Unmarshal(output, &probe) != nil {
		err = fmt.Errorf("it printed %.300q", output)
	}
	return probe, err
}
