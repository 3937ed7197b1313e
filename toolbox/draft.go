package toolbox

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

// draft is a file that takes another's place once it is whole.
type draft struct {
	*os.File
	root *os.Root
	name string
	// giveName is set while the file has no name, so that a kill leaves nothing behind.
	giveName func() error
}

// newDraft makes one in dir, which is empty or ends in a separator.
func newDraft(root *os.Root, dir string, mode fs.FileMode) (d *draft, err error) {
	d = &draft{root: root, name: dir + ".toolbox-" + rand.Text()}
	if d.File, d.giveName = createUnnamed(root, d.name, mode); d.File == nil {
		d.File, err = d.createNamed(mode)
	}
	return d, err
}

func (d *draft) createNamed(mode fs.FileMode) (*os.File, error) {
	return d.root.OpenFile(d.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

// finish puts the content on the disk, under the draft's name.
func (d *draft) finish() error {
	err := d.Sync()
	if err == nil && d.giveName != nil && d.giveName() != nil {
		err = d.copyToName()
	}
	return errors.Join(err, d.Close())
}

// copyToName serves where links cannot be made, or the folder was removed because it looked empty.
func (d *draft) copyToName() error {
	dir, _ := filepath.Split(d.name)
	info, err := d.Stat()
	if err := errors.Join(err, d.root.MkdirAll(dir+".", 0o777)); err != nil {
		return err
	}
	named, err := d.createNamed(info.Mode().Perm())
	if err != nil {
		return err
	}
	_ = named.Chmod(info.Mode().Perm()) // undoes the umask; some mounts have no modes
	_, err = io.Copy(named, io.NewSectionReader(d, 0, math.MaxInt64))
	return errors.Join(err, named.Sync(), named.Close())
}

func (d *draft) discard() { _, _ = d.Close(), d.root.Remove(d.name) }
