//go:build unix

package docker

import (
	"os"
	"syscall"
)

func ownerOf(path string) (owner account, known bool) {
	info, err := os.Stat(path)
	if err != nil {
		return account{}, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return account{int(stat.Uid), int(stat.Gid)}, true
}
