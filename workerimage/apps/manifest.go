package apps

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/internal/jsonfile"
)

const (
	manifestFile     = "agent-up.json"
	maxManifestBytes = 256 << 10
	maxApps          = 16
	maxPortsPerApp   = 8
	ownPortVariable  = "PORT"

	kindHTTP = "http"
	kindGUI  = "gui"
)

type manifest struct {
	Schema       string        `json:"$schema"`
	Version      json.Number   `json:"version"`
	Name         string        `json:"name"`
	Applications []declaration `json:"applications"`
}

// declaration is one app of a manifest.
type declaration struct {
	Name        string            `json:"name"`
	Command     string            `json:"command"`
	Path        string            `json:"path"`
	Environment map[string]scalar `json:"environment"`
	Kind        string            `json:"kind"`
	Ports       []portWish        `json:"ports"`
	Width       jsonfile.Int      `json:"width"`
	Height      jsonfile.Int      `json:"height"`
}

type portWish struct {
	Variable    string       `json:"variable"`
	DefaultPort jsonfile.Int `json:"defaultPort"`
}

// scalar is text that may be written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{', '[':
		return errors.New("a value in environment must be text or a number")
	case '"', 'n':
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

var (
	appName      = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)
)

// parseManifest returns a manifest with its defaults filled in.
func parseManifest(content []byte) (manifest, error) {
	var m manifest
	if err := jsonfile.Decode(content, &m); err != nil {
		return m, err
	}
	if m.Name = strings.TrimSpace(m.Name); len(m.Name) > 200 {
		return m, errors.New("name is over 200 bytes")
	}
	if len(m.Applications) == 0 || len(m.Applications) > maxApps {
		return m, fmt.Errorf(`it must list 1 to %d apps, as in {"applications":[{"name":"web","command":"npm start"}]}`, maxApps)
	}
	for i := range m.Applications {
		d := &m.Applications[i]
		if err := d.normalize(); err != nil {
			return m, fmt.Errorf("app %d (%.70q): %w", i+1, d.Name, err)
		}
		if slices.ContainsFunc(m.Applications[:i], func(other declaration) bool { return strings.EqualFold(other.Name, d.Name) }) {
			return m, fmt.Errorf("two apps are named %q; rename one", d.Name)
		}
	}
	return m, nil
}

func (d *declaration) normalize() error {
	d.Name, d.Command = strings.TrimSpace(d.Name), strings.TrimSpace(d.Command)
	d.Kind = cmp.Or(strings.ToLower(strings.TrimSpace(d.Kind)), kindHTTP)
	d.Path = path.Clean(strings.ReplaceAll(strings.TrimSpace(d.Path), `\`, "/"))
	if d.Kind == kindGUI {
		d.Width, d.Height = cmp.Or(d.Width, contract.ScreenWidth), cmp.Or(d.Height, contract.ScreenHeight)
	} else if d.Ports == nil {
		d.Ports = []portWish{{}}
	}
	switch {
	case !appName.MatchString(d.Name) || utf8.RuneCountInString(d.Name) > 64:
		return errors.New("name must be 1 to 64 letters, digits, spaces and ._-")
	case d.Command == "":
		return errors.New("command is missing")
	case filepath.IsAbs(d.Path):
		return errors.New("path must be relative to the manifest's folder")
	case d.Kind != kindHTTP && d.Kind != kindGUI:
		return fmt.Errorf("kind is %.40q; write http or gui", d.Kind)
	case d.Kind == kindHTTP && (d.Width != 0 || d.Height != 0):
		return errors.New(`width and height go with "kind": "gui"`)
	case d.Kind == kindGUI && (d.Width < 320 || d.Width > 3840 || d.Height < 240 || d.Height > 2160):
		return errors.New("width and height must be from 320x240 to 3840x2160")
	case len(d.Ports) > maxPortsPerApp:
		return fmt.Errorf("an app can have at most %d ports", maxPortsPerApp)
	}
	for name, value := range d.Environment {
		if !variableName.MatchString(name) || strings.ContainsRune(string(value), 0) {
			return fmt.Errorf("environment has %.130q, but a name takes letters, digits and _, and a value no NUL", name)
		}
	}
	return d.normalizePorts()
}

func (d *declaration) normalizePorts() error {
	for i := range d.Ports {
		wish := &d.Ports[i]
		wish.Variable = cmp.Or(strings.TrimSpace(wish.Variable), ownPortVariable)
		_, fixed := d.Environment[wish.Variable]
		switch {
		// Any other name could be one that changes what a command does, such as BASH_ENV.
		case !variableName.MatchString(wish.Variable) || !strings.Contains(strings.ToUpper(wish.Variable), ownPortVariable):
			return fmt.Errorf("the port variable %.130q must be a name with PORT in it, such as API_PORT", wish.Variable)
		case slices.ContainsFunc(d.Ports[:i], func(other portWish) bool { return other.Variable == wish.Variable }):
			return fmt.Errorf("two ports have the variable %s; rename one", wish.Variable)
		case wish.DefaultPort != 0 && (wish.DefaultPort < 1024 || wish.DefaultPort > 65535):
			return errors.New("defaultPort must be from 1024 to 65535")
		case fixed:
			return fmt.Errorf(`environment sets %s, which is allocated; to ask for a number, write "ports":[{"variable":%[1]q,"defaultPort":3000}]`, wish.Variable)
		}
	}
	return nil
}
