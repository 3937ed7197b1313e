// Package computers is the whole Caddy plugin. Import it, or build with
//
//	xcaddy build --with github.com/caddy-computers/caddy-computers=<checkout>
package computers

import _ "github.com/caddy-computers/caddy-computers/caddymodule" // registers the modules
