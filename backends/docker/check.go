package docker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

	"github.com/caddy-computers/caddy-computers/backends"
)

const (
	oldestAPI    = "1.41"
	engineRemedy = "start Docker and let the gateway's user reach its socket, or choose an engine with `docker context use`, DOCKER_HOST or the host option"
)

// Available reports why workers cannot run on the engine that the docker command would use.
func Available(ctx context.Context) error {
	engine, err := newClient("")
	if err != nil {
		return err
	}
	defer engine.Close()
	if _, err := suitable(ctx, engine); err != nil {
		return fmt.Errorf("%w; %s", err, engineRemedy)
	}
	return nil
}

func suitable(ctx context.Context, engine *client.Client) (system.Info, error) {
	info, err := engine.Info(ctx)
	switch {
	case err != nil:
	case versions.LessThan(engine.ClientVersion(), oldestAPI):
		err = fmt.Errorf("the engine is Docker %s, and workers need 20.10 or newer", info.ServerVersion)
	case info.OSType != "linux":
		err = fmt.Errorf("the engine runs %s containers, and workers are Linux ones", info.OSType)
	}
	return info, err
}

// Check implements [backends.Backend]. It pulls nothing, and runs one short-lived container.
func (b *Backend) Check(ctx context.Context) []backends.Finding {
	engine, err := b.engine()
	var info system.Info
	if err == nil {
		info, err = suitable(ctx, engine)
	}
	if err != nil {
		return []backends.Finding{{Subject: "Docker engine", Level: backends.Failure, Detail: err.Error(), Remedy: engineRemedy}}
	}
	findings := []backends.Finding{
		{Subject: "Docker engine", Level: backends.OK, Detail: fmt.Sprintf("%s at %s, API %s", info.ServerVersion, engine.DaemonHost(), engine.ClientVersion())},
		b.checkImage(ctx, engine),
		b.checkNetwork(ctx, engine),
	}
	findings = append(findings, b.checkConfinement(info)...)
	if slices.ContainsFunc(findings, func(f backends.Finding) bool { return f.Level == backends.Failure }) {
		return findings
	}
	return append(findings, b.checkKernel(ctx, engine)...)
}

func (b *Backend) checkImage(ctx context.Context, engine *client.Client) backends.Finding {
	name := b.config.Image
	found, err := engine.ImageInspect(ctx, name)
	if err != nil {
		return backends.Finding{Subject: "worker image", Level: backends.Failure, Detail: fmt.Sprintf("%s is not on the engine: %v", name, err), Remedy: imageRemedy(name)}
	}
	return backends.Finding{Subject: "worker image", Level: backends.OK, Detail: fmt.Sprintf("%s (%s, %d MB)", name, found.Architecture, found.Size/1e6)}
}

func (b *Backend) checkNetwork(ctx context.Context, engine *client.Client) backends.Finding {
	name := b.config.Network
	if name == "" {
		return backends.Finding{Subject: "worker network", Level: backends.OK, Detail: "none: the gateway applies the egress rules to the browser and the shell"}
	}
	if _, err := engine.NetworkInspect(ctx, name, network.InspectOptions{}); err != nil {
		return backends.Finding{Subject: "worker network", Level: backends.Failure, Detail: err.Error(), Remedy: fmt.Sprintf("run `docker network create %s`", name)}
	}
	return backends.Finding{
		Subject: "worker network", Level: backends.Warning,
		Detail: fmt.Sprintf("workers are on %s, so a shell can reach whatever that network can, despite the egress rules", name),
		Remedy: "remove the network option, or firewall that network",
	}
}

func (b *Backend) checkConfinement(info system.Info) (findings []backends.Finding) {
	if !slices.ContainsFunc(info.SecurityOptions, func(option string) bool { return strings.HasPrefix(option, "name=seccomp") }) {
		findings = append(findings, backends.Finding{
			Subject: "seccomp", Level: backends.Failure, Detail: "the engine cannot filter system calls", Remedy: "use an engine and a kernel built with seccomp",
		})
	}
	if !info.MemoryLimit || !info.CPUCfsQuota || !info.PidsLimit {
		findings = append(findings, backends.Finding{
			Subject: "resource limits", Level: backends.Warning, Detail: "the engine cannot enforce all of memory, cpus and processes",
			Remedy: "enable the memory, cpu and pids cgroup controllers; `docker info` names what is missing",
		})
	}
	// A containerd shim, named like io.containerd.kata.v2, needs no registration.
	if _, known := info.Runtimes[b.config.Runtime]; !known && b.config.Runtime != "" && !strings.Contains(b.config.Runtime, ".") {
		findings = append(findings, backends.Finding{
			Subject: "runtime", Level: backends.Failure, Detail: "the engine has no runtime " + b.config.Runtime,
			Remedy: "register it in daemon.json, or choose one of " + strings.Join(slices.Sorted(maps.Keys(info.Runtimes)), ", "),
		})
	}
	return findings
}
