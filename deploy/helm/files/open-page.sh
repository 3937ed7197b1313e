#!/bin/sh
# Has a computer serve a page to itself and open it, through the gateway at
# GATEWAY with the API key KEY.
set -eu
session=

post() {
	curl -sS --include --fail-with-body --max-time 120 "$GATEWAY/mcp" --data "$1" \
		-H "Authorization: Bearer $KEY" -H 'X-Computer-User: helm:test' -H "Mcp-Session-Id: $session" \
		-H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream'
}

# Calls a tool until its answer has the wanted text: a first start may wait for a node, a disk or the image.
expect() {
	for _ in 1 2 3 4 5 6 7 8; do
		answer=$(post '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"'"$1"'","arguments":'"$2"'}}') || :
		case $answer in *"$3"*) return ;; esac
		echo "$1: $answer" >&2
		sleep 5
	done
	exit 1
}

session=$(post '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"helm-test","version":"1"}}}' |
	tr -d '\r' | sed -n 's/^mcp-session-id: //Ip')
post '{"jsonrpc":"2.0","method":"notifications/initialized"}' >/dev/null

# Perl, because every Debian image has it.
server='$s = IO::Socket::INET->new(LocalAddr => q(127.0.0.1:8123), Listen => 9, ReuseAddr => 1); exit if fork || !$s; alarm 300;'
server=$server' while ($c = $s->accept) { next if fork; 1 while <$c> =~ /[!-~]/; print $c qq(HTTP/1.0 200 OK\nContent-Type: text/html\n\n<title>It works</title>); exit } continue { close $c }'
expect shell__run_command '{"command":"perl -MIO::Socket::INET -e '"'$server'"' >/dev/null 2>&1 && expr 6000 + 543"}' 6543
expect browser_navigate '{"url":"http://127.0.0.1:8123/"}' 'It works'
echo 'A computer started and its browser opened a page.'
