package local

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/caddy-computers/caddy-computers/backends"
)

const nobody = 65534

// lookUpAccount returns whom a root gateway runs workers as, and nil for any other gateway.
func lookUpAccount(name string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if !capable(unix.CAP_SETUID) || !capable(unix.CAP_SETGID) || (!capable(unix.CAP_SYS_ADMIN) && !capable(unix.CAP_SETFCAP)) {
		return nil, &backends.StartError{Summary: "the gateway is root without CAP_SETUID, CAP_SETGID or CAP_SETFCAP, so it cannot start an unprivileged worker; grant them, or run it as another user"}
	}
	if name == "" {
		return &syscall.Credential{Uid: nobody, Gid: nobody}, nil
	}
	uidText, gidText, hasGroup := strings.Cut(name, ":")
	if account, err := user.Lookup(name); err == nil {
		uidText, gidText = account.Uid, account.Gid
	} else if !hasGroup {
		gidText = uidText
	}
	uid, uidErr := strconv.ParseUint(uidText, 10, 32)
	gid, gidErr := strconv.ParseUint(gidText, 10, 32)
	if uidErr != nil || gidErr != nil || uid == 0 || gid == 0 {
		return nil, &backends.StartError{Summary: "the local backend's user is unknown or privileged; name an unprivileged account, a UID or UID:GID"}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

func capable(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

// giveTo makes storage the account's. The top folder goes last, so that a change
// of account which is cut short is taken up again.
func giveTo(account *syscall.Credential, storage string) error {
	var top unix.Stat_t
	if err := unix.Stat(storage, &top); err != nil || top.Uid == account.Uid {
		return err
	}
	root, err := os.OpenRoot(storage)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return root.Lchown(path, int(account.Uid), int(account.Gid))
	})
	if err != nil {
		return err
	}
	return os.Chown(storage, int(account.Uid), int(account.Gid))
}
