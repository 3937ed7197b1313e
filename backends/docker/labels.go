package docker

import (
	"github.com/docker/docker/api/types/filters"

	"github.com/caddy-computers/caddy-computers/backends"
)

// Containers and volumes carry these labels. Only what has them is ever touched.
const (
	labelName     = "caddy-computers.name"
	labelInstance = "caddy-computers.instance"
	labelUser     = "caddy-computers.user"
	labelAgent    = "caddy-computers.agent"
	labelRevision = "caddy-computers.revision"
	// labelAccount is the uid:gid that a volume was made for.
	labelAccount = "caddy-computers.account"
)

func labelsOf(identity backends.Identity) map[string]string {
	return map[string]string{
		labelName: identity.Name, labelInstance: identity.Instance, labelUser: identity.User, labelAgent: identity.Agent,
	}
}

func identityOf(labels map[string]string) backends.Identity {
	return backends.Identity{
		Name: labels[labelName], Instance: labels[labelInstance], User: labels[labelUser], Agent: labels[labelAgent],
	}
}

func isOurs(labels map[string]string, name string) bool { return labels[labelName] == name }

func instanceFilter(instance string) filters.Args {
	return filters.NewArgs(filters.Arg("label", labelInstance+"="+instance))
}
