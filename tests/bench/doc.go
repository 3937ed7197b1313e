// Package bench measures the product beside the least that anything could cost,
// in one run, with the two taking turns. `make bench` runs it.
//
// BENCH_MCP, a shell command, adds any stdio MCP server that has Playwright's
// tool names. It gets a display of its own in DISPLAY.
package bench
