package toolbox

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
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
		d.File, err = root.OpenFile(d.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	return d, err
}

// finish puts the content on the disk, under the draft's name.
func (d *draft) finish() error {
	err := d.Sync()
	if err == nil && d.giveName != nil {
		err = d.giveName()
	}
	return errors.Join(err, d.Close())
}

func (d *draft) discard() { _, _ = d.Close(), d.root.Remove(d.name) }
