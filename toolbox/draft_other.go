//go:build !linux

package toolbox

import (
	"io/fs"
	"os"
)

func createUnnamed(*os.Root, string, fs.FileMode) (file *os.File, giveName func() error) {
	return nil, nil
}
