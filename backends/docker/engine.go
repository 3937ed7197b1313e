package docker

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"
)

func checkHost(host string) error {
	scheme, _, _ := strings.Cut(host, "://")
	if scheme == "ssh" {
		return errors.New("host: an engine cannot be reached by ssh://; forward its socket with `ssh -L` and set host to that")
	}
	if _, err := client.ParseHostURL(host); err != nil || scheme != "unix" && scheme != "tcp" && scheme != "npipe" {
		return fmt.Errorf("host %q: write unix:///path, tcp://host:port or npipe:////./pipe/name", host)
	}
	return nil
}

// newClient finds the engine as the docker command does. It connects to nothing.
func newClient(host string) (*client.Client, error) {
	security := client.WithTLSClientConfigFromEnv()
	if host = cmp.Or(host, os.Getenv(client.EnvOverrideHost)); host == "" {
		current, err := currentContext()
		if err != nil {
			return nil, fmt.Errorf("reading Docker's current context: %w; see `docker context ls`, or set host", err)
		}
		host = cmp.Or(current.Host, client.DefaultDockerHost)
		security = current.secure
	}
	if err := checkHost(host); err != nil {
		return nil, err
	}
	return client.NewClientWithOpts(security, client.WithHost(host), client.WithAPIVersionNegotiation())
}

// endpoint is the engine that a Docker context names.
type endpoint struct {
	Host          string
	SkipTLSVerify bool
	certificates  string
}

func currentContext() (endpoint, error) {
	dir := os.Getenv("DOCKER_CONFIG")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return endpoint{}, nil // A service without a home has no contexts.
		}
		dir = filepath.Join(home, ".docker")
	}
	name := os.Getenv("DOCKER_CONTEXT")
	if name == "" {
		var config struct{ CurrentContext string }
		err := readJSON(filepath.Join(dir, "config.json"), &config)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return endpoint{}, err
		}
		name = config.CurrentContext
	}
	if name == "" || name == "default" {
		return endpoint{}, nil
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct{ Endpoints struct{ Docker endpoint } }
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fmt.Errorf("context %q: %w", name, err)
	}
	meta.Endpoints.Docker.certificates = filepath.Join(dir, "contexts", "tls", id, "docker")
	return meta.Endpoints.Docker, nil
}

// secure gives a client the context's certificates, if it has any.
func (e endpoint) secure(c *client.Client) error {
	file := func(name string) string {
		path := filepath.Join(e.certificates, name)
		if _, err := os.Stat(path); err != nil || e.certificates == "" {
			return ""
		}
		return path
	}
	options := tlsconfig.Options{
		CAFile: file("ca.pem"), CertFile: file("cert.pem"), KeyFile: file("key.pem"),
		InsecureSkipVerify: e.SkipTLSVerify, ExclusiveRootPools: true,
	}
	if options.CAFile == "" && options.CertFile == "" && !e.SkipTLSVerify {
		return nil
	}
	config, err := tlsconfig.Client(options)
	if err != nil {
		return err
	}
	return client.WithHTTPClient(&http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, IdleConnTimeout: 30 * time.Second},
		CheckRedirect: client.CheckRedirect,
	})(c)
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil || len(data) == 0 {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
