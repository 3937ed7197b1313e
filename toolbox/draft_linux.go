package toolbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// createUnnamed makes a file that appears as name only when giveName is called. It returns nil where that cannot be done.
func createUnnamed(root *os.Root, name string, mode fs.FileMode) (file *os.File, giveName func() error) {
	dir, base := filepath.Split(name)
	file, err := root.OpenFile(dir+".", os.O_RDWR|unix.O_TMPFILE, mode)
	if err != nil {
		return nil, nil
	}
	source := "/proc/self/fd/" + strconv.Itoa(int(file.Fd()))
	if _, err := os.Stat(source); err != nil {
		file.Close()
		return nil, nil
	}
	return file, func() error {
		folder, err := root.OpenFile(dir+".", unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer folder.Close()
		return unix.Linkat(unix.AT_FDCWD, source, int(folder.Fd()), base, unix.AT_SYMLINK_FOLLOW)
	}
}
