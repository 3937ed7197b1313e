package caddymodule

import (
	"fmt"
	"reflect"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/certmagic"

	"github.com/caddy-computers/caddy-computers/internal/hostpath"
)

// adminAddresses returns where the admin API of the configuration being loaded
// may listen. Caddy does not export that configuration to modules, hence the
// reflection; a test notices if its shape changes.
func adminAddresses(ctx caddy.Context) (addresses []caddy.NetworkAddress) {
	texts := []string{caddy.DefaultAdminListen, caddy.DefaultRemoteAdminListen}
	for _, path := range [][]string{{"cfg", "Admin", "Listen"}, {"cfg", "Admin", "Remote", "Listen"}} {
		value := reflect.ValueOf(ctx)
		for _, field := range path {
			if value = reflect.Indirect(value); value.Kind() == reflect.Struct {
				value = value.FieldByName(field)
			}
		}
		if value.Kind() == reflect.String {
			texts = append(texts, value.String())
		}
	}
	for _, text := range texts {
		if address, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceAll(text, "")); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func adminPorts(ctx caddy.Context) (ports []int) {
	for _, address := range adminAddresses(ctx) {
		if address.StartPort != 0 {
			ports = append(ports, int(address.StartPort))
		}
	}
	return ports
}

// checkWorkspaces refuses a host folder through which an agent could read the
// gateway's keys or change its own rules.
func (r *resolved) checkWorkspaces(ctx caddy.Context) error {
	own := append([]string{caddy.AppDataDir(), caddy.AppConfigDir()}, r.files...)
	if storage, ok := ctx.Storage().(*certmagic.FileStorage); ok {
		own = append(own, storage.Path)
	}
	for _, address := range adminAddresses(ctx) {
		if address.IsUnixNetwork() {
			own = append(own, address.Host)
		}
	}
	for _, agent := range r.settings.Agents {
		for _, path := range own {
			if agent.HostWorkspace != "" && hostpath.Contains(agent.HostWorkspace, path) {
				return fmt.Errorf("agent %s workspace: it contains %s, which holds the gateway's keys or controls it; name a narrower folder", agent.Name, path)
			}
		}
	}
	return nil
}
