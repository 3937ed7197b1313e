// Command xcaddy-build builds Caddy with this plugin, through xcaddy as a user
// would, and the agent beside it. Run it from the root of the checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/caddyserver/xcaddy"
)

const module = "github.com/caddy-computers/caddy-computers"

func main() {
	out := flag.String("o", "bin", "the folder for caddy and computer-agent")
	system := flag.String("os", runtime.GOOS, "the gateway's operating system; the agent is always for Linux")
	arch := flag.String("arch", runtime.GOARCH, "the architecture")
	flag.Parse()
	log.SetFlags(0)
	if err := build(context.Background(), *out, xcaddy.Platform{OS: *system, Arch: *arch}); err != nil {
		log.Fatal(err)
	}
}

func build(ctx context.Context, out string, platform xcaddy.Platform) error {
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	caddyVersion, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Version}}", "github.com/caddyserver/caddy/v2").Output()
	if err != nil {
		return fmt.Errorf("reading Caddy's version from go.mod (run this from the checkout's root): %w", err)
	}
	agent := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w", "-o", filepath.Join(out, "computer-agent"), "./workerimage/cmd/computer-agent")
	agent.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+platform.Arch)
	agent.Stdout, agent.Stderr = os.Stdout, os.Stderr
	if err := agent.Run(); err != nil {
		return fmt.Errorf("building computer-agent: %w", err)
	}
	name := "caddy"
	if platform.OS == "windows" {
		name += ".exe"
	}
	return xcaddy.Builder{
		Compile:      xcaddy.Compile{Platform: platform},
		CaddyVersion: strings.TrimSpace(string(caddyVersion)),
		// With a version, Go takes the replacement without asking a proxy about the module.
		Plugins:      []xcaddy.Dependency{{PackagePath: module, Version: "v0.0.0"}},
		Replacements: []xcaddy.Replace{xcaddy.NewReplace(module, checkout)},
	}.Build(ctx, filepath.Join(out, name))
}
