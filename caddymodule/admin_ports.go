package caddymodule

import (
	"reflect"

	"github.com/caddyserver/caddy/v2"
)

// adminPorts returns the TCP ports on which the admin API of the configuration
// being loaded may listen. Caddy does not export that configuration to modules,
// hence the reflection; a test notices if its shape changes.
func adminPorts(ctx caddy.Context) []int {
	addresses := []string{caddy.DefaultAdminListen, caddy.DefaultRemoteAdminListen}
	for _, path := range [][]string{{"cfg", "Admin", "Listen"}, {"cfg", "Admin", "Remote", "Listen"}} {
		value := reflect.ValueOf(ctx)
		for _, field := range path {
			if value = reflect.Indirect(value); value.Kind() == reflect.Struct {
				value = value.FieldByName(field)
			}
		}
		if value.Kind() == reflect.String {
			addresses = append(addresses, value.String())
		}
	}
	var ports []int
	for _, address := range addresses {
		if parsed, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceAll(address, "")); err == nil && parsed.StartPort != 0 {
			ports = append(ports, int(parsed.StartPort))
		}
	}
	return ports
}
