#!/usr/bin/env bash
# Runs govulncheck, with any further flags, and fails on a vulnerability that the
# code calls, unless it is listed here.
set -euo pipefail
cd "$(dirname "$0")/.."

# Faults of the Docker daemon's plugins. We use only the client, which shares
# the daemon's module, and no version of that module has a fix.
accepted=(GO-2026-4883 GO-2026-4887)

found_some=3 # govulncheck's exit status
status=0
report=$(govulncheck "$@" ./...) || status=$?
echo "$report"
[ "$status" = "$found_some" ] || exit "$status"

called=$(sed -En '/^=== (Package|Module) Results/q; s/^Vulnerability #[0-9]+: //p' <<<"$report")
[ -n "$called" ] || { echo "govulncheck found something, in a report that $0 cannot read." >&2; exit 1; }
if open=$(grep -vxF -f <(printf '%s\n' "${accepted[@]}") <<<"$called"); then
	echo "Upgrade Go or the module, or accept these in $0 with a reason:" "${open//$'\n'/ }" >&2
	exit 1
fi
echo "All of these are accepted in $0."
