package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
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

var errNoMounts = &backends.StartError{Summary: "the gateway is root without CAP_SYS_ADMIN, as in a container, so it cannot hand storage to an unprivileged worker; run it as another user, or use `backend docker`"}

// stagingDir is covered, for bubblewrap alone, by the paths that it is to bind.
const stagingDir = "/run"

// withReachable calls start with sources that the account can reach, though they
// lie under folders that only root may enter. It mounts them in a namespace that
// belongs to one thread, from which start must fork, and which ends with the call.
func withReachable(account *syscall.Credential, binds []bind, start func([]bind) error) error {
	if account == nil {
		return start(binds)
	}
	outcome := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread is discarded
		if unix.Unshare(unix.CLONE_NEWNS) != nil {
			outcome <- errNoMounts
			return
		}
		staged, err := stage(account, binds)
		if err == nil {
			err = start(staged)
		}
		outcome <- err
	}()
	return <-outcome
}

func stage(account *syscall.Credential, binds []bind) ([]bind, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, fmt.Errorf("detaching the mount namespace: %w", err)
	}
	trees := make([]int, len(binds))
	for i, b := range binds {
		tree, err := unix.OpenTree(unix.AT_FDCWD, b.source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return nil, fmt.Errorf("opening %s: %w", b.source, err)
		}
		defer unix.Close(tree)
		trees[i] = tree
	}
	if err := unix.Mount("tmpfs", stagingDir, "tmpfs", 0, "mode=0755"); err != nil {
		return nil, fmt.Errorf("mounting a staging folder: %w", err)
	}
	staged := slices.Clone(binds)
	for i, tree := range trees {
		staged[i].source = filepath.Join(stagingDir, strconv.Itoa(i))
		if err := attach(tree, staged[i], account); err != nil {
			return nil, fmt.Errorf("staging %s: %w", binds[i].source, err)
		}
	}
	return staged, nil
}

func attach(tree int, b bind, account *syscall.Credential) error {
	var info unix.Stat_t
	err := unix.Fstat(tree, &info)
	if err == nil && b.asOwner && info.Uid != account.Uid {
		err = mapOwner(tree, &info, account)
	}
	if err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = os.Mkdir(b.source, 0o755)
	} else {
		err = os.WriteFile(b.source, nil, 0o644)
	}
	return errors.Join(err, unix.MoveMount(tree, "", unix.AT_FDCWD, b.source, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// mapOwner shows the owner's files as the account's, and stores the account's as
// the owner's. The kernel takes the mapping from a user namespace, which a
// short-lived process holds for us.
func mapOwner(tree int, owner *unix.Stat_t, account *syscall.Credential) error {
	holder := exec.Command("/bin/sleep", "60")
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: int(owner.Uid), HostID: int(account.Uid), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: int(owner.Gid), HostID: int(account.Gid), Size: 1}},
	}
	if err := holder.Start(); err != nil {
		return err
	}
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace.Fd())})
	if err != nil {
		return &backends.StartError{Summary: "the workspace folder cannot be lent to the worker's account; set the backend's user to the folder's owner", Cause: err}
	}
	return nil
}
