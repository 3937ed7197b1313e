// Package chromiumpolicy holds the managed policy that every worker's Chromium
// runs under. The image and the local backend both install it at Path.
package chromiumpolicy

import _ "embed"

// Path is where Chromium reads the policy.
const Path = "/etc/chromium/policies/managed/computer.json"

// JSON is the policy.
//
//go:embed policy.json
var JSON []byte
