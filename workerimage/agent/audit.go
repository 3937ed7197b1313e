package agent

import "github.com/caddy-computers/caddy-computers/internal/contract"

// recordUser records a take, a release or a stop.
func (a *agent) recordUser(action string) {
	a.peers.announce(contract.EventAudit, map[string]string{"action": action, "source": "user", "outcome": "success"})
}
