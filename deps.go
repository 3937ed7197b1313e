//go:build deps

package computers

import (
	_ "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"
	_ "github.com/caddyserver/xcaddy"
	_ "github.com/coder/websocket"
	_ "github.com/coreos/go-oidc/v3/oidc"
	_ "github.com/docker/docker/client"
	_ "github.com/docker/docker/pkg/stdcopy"
	_ "github.com/go-rod/rod/lib/cdp"
	_ "github.com/golang-jwt/jwt/v5"
	_ "github.com/jezek/xgb/xtest"
	_ "github.com/landlock-lsm/go-landlock/landlock"
	_ "github.com/libp2p/go-yamux/v5"
	_ "github.com/mark3labs/mcp-go/client"
	_ "github.com/mark3labs/mcp-go/server"
	_ "github.com/moby/profiles/seccomp"
	_ "github.com/modelcontextprotocol/go-sdk/mcp"
	_ "golang.org/x/image/draw"
	_ "golang.org/x/net/idna"
	_ "golang.org/x/sync/singleflight"
	_ "golang.org/x/time/rate"
	_ "k8s.io/client-go/kubernetes/fake"
	_ "k8s.io/client-go/tools/cache"
	_ "k8s.io/client-go/tools/clientcmd"
	_ "k8s.io/pod-security-admission/policy"
	_ "mvdan.cc/sh/v3/syntax"
	_ "pgregory.net/rapid"
	_ "sigs.k8s.io/yaml"
)
