// Package seccomp holds the system call filter of container workers: Docker's
// default for a container with no capabilities, plus what Chromium needs to
// build its own sandbox. The profile is plain OCI, so Docker and containerd
// read it alike.
package seccomp

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
)

//go:generate go run ./generate profile.json
//go:generate go run ./generate ../deploy/helm/files/seccomp.json

//go:embed profile.json
var profile string

// Profile returns the profile as JSON.
func Profile() []byte { return []byte(profile) }

// SHA256 returns the profile's hash in hexadecimal.
func SHA256() string {
	sum := sha256.Sum256(Profile())
	return hex.EncodeToString(sum[:])
}

// FileName names the profile on a Kubernetes node. It changes with the
// contents, so that two releases can share a node.
func FileName() string { return "computer-worker-" + SHA256()[:16] + ".json" }
