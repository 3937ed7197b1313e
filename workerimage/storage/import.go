package storage

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const maxReportedPaths = 100

var profilesFolder = filepath.Base(contract.ProfilesDir)

// Import adds the workspace/ and browser-profiles/ of a tar archive to the
// storage in dir. It overwrites nothing, and a profile arrives whole or not at all.
func Import(dir string, workspace *os.Root, archive io.Reader) (report contract.ImportReport, err error) {
	staging, err := os.MkdirTemp(filepath.Join(dir, filepath.Base(contract.StagingDir)), "import")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(staging)
	staged, err := os.OpenRoot(staging)
	if err != nil {
		return report, err
	}
	defer staged.Close()

	roots := map[string]*os.Root{filepath.Base(contract.WorkspaceDir): workspace, profilesFolder: staged}
	var obstacle string // a file or link that stands where the archive has a folder
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			err = publishProfiles(staging, dir, &report)
			return report, err
		}
		if err != nil {
			return report, fmt.Errorf("reading the archive: %w", err)
		}
		entry := path.Clean(header.Name)
		top, name, _ := strings.Cut(entry, "/")
		if roots[top] == nil || name == "" || (obstacle != "" && strings.HasPrefix(entry, obstacle+"/")) {
			continue
		}
		switch err := extract(roots[top], name, header, entries); {
		case errors.Is(err, fs.ErrExist):
			obstacle = entry
			noteKept(&report, entry)
		case err != nil:
			return report, err
		case roots[top] == workspace && header.Typeflag != tar.TypeDir:
			report.Files++
		}
	}
}

func publishProfiles(staging, dir string, report *contract.ImportReport) error {
	arrived, err := os.ReadDir(staging)
	for _, profile := range arrived {
		if !profile.IsDir() {
			continue
		}
		// Renaming onto a profile that exists fails.
		err := os.Rename(filepath.Join(staging, profile.Name()), filepath.Join(dir, profilesFolder, profile.Name()))
		switch {
		case errors.Is(err, fs.ErrExist):
			noteKept(report, profilesFolder+"/"+profile.Name())
		case err != nil:
			return err
		default:
			report.Profiles = append(report.Profiles, profile.Name())
		}
	}
	return err
}

func noteKept(report *contract.ImportReport, name string) {
	if report.KeptCount++; len(report.Kept) < maxReportedPaths {
		report.Kept = append(report.Kept, name)
	}
}

func extract(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		if info, err := root.Lstat(name); err == nil && !info.IsDir() {
			return fs.ErrExist
		}
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would be kept by the next attempt.
		return errors.Join(err, root.Remove(name))
	}
	return root.Chtimes(name, header.ModTime, header.ModTime)
}
