package apps

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	rootID = "main"
	// The search for manifests goes this deep, and reads this many folders and entries of each.
	searchDepth, searchFolders, searchEntries = 3, 500, 2000

	manifestAdvice = `write one, such as {"applications":[{"name":"web","command":"python3 -m http.server $PORT"}]}`
)

// Workspace is a folder with a manifest.
type Workspace struct {
	// ID follows from Folder, so it is the same in every worker.
	ID string
	// Folder is relative to the computer's workspace.
	Folder string
}

var notInIDs = regexp.MustCompile(`[^a-z0-9_]+`)

func workspaceAt(folder string) Workspace {
	if folder == "." {
		return Workspace{rootID, folder}
	}
	id := strings.Trim(notInIDs.ReplaceAllString(strings.ToLower(folder), "-"), "-")
	if id = id[:min(len(id), 40)]; id != folder || id == rootID {
		sum := sha256.Sum256([]byte(folder))
		id = strings.TrimPrefix(fmt.Sprintf("%s.%x", id, sum[:5]), ".")
	}
	return Workspace{id, folder}
}

func (m *Manager) hasManifest(folder string) bool {
	_, err := m.options.Files.Root.Stat(path.Join(folder, manifestFile))
	return err == nil
}

// All returns the workspaces that have been started, and those that a bounded search finds.
func (m *Manager) All() []Workspace {
	var all []Workspace
	for _, r := range m.allRuns() {
		if m.Status(r.Workspace).State != Stopped || m.hasManifest(r.Folder) {
			all = append(all, r.Workspace)
		}
	}
	for folders, i := []string{"."}, 0; i < len(folders); i++ {
		folder := folders[i]
		if w := workspaceAt(folder); m.hasManifest(folder) && !slices.Contains(all, w) {
			all = append(all, w)
		}
		if folder != "." && strings.Count(folder, "/")+1 >= searchDepth || len(folders) >= searchFolders {
			continue
		}
		entries, _, _ := m.options.Files.List(folder, searchEntries) // what cannot be read holds no workspace
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && name[0] != '.' && name != "node_modules" && len(folders) < searchFolders {
				folders = append(folders, path.Join(folder, name))
			}
		}
	}
	slices.SortFunc(all, func(a, b Workspace) int { return strings.Compare(a.ID, b.ID) })
	return all
}

// Find returns the workspace with an id or, failing that, in a folder. With
// neither it returns the only started one, or else the only one.
func (m *Manager) Find(id, folder string) (Workspace, error) {
	id, folder = strings.TrimSpace(id), strings.TrimSpace(folder)
	if id == "" && folder != "" {
		return m.findFolder(folder)
	}
	if r := m.runOf(strings.ToLower(id)); r != nil {
		return r.Workspace, nil
	}
	if started := m.Started(); id == "" && len(started) == 1 {
		if r := m.runOf(started[0].ID); r != nil {
			return r.Workspace, nil
		}
	}
	all := m.All()
	var ids []string
	for _, w := range all {
		if strings.EqualFold(w.ID, id) || w.Folder == id || id == "" && len(all) == 1 {
			return w, nil
		}
		ids = append(ids, w.ID)
	}
	known := strings.Join(ids[:min(len(ids), 50)], ", ")
	switch {
	case len(all) == 0:
		return Workspace{}, errors.New("no folder of the workspace has an " + manifestFile + "; " + manifestAdvice + ", and call start_workspace")
	case id == "":
		return Workspace{}, fmt.Errorf("there are several workspaces; give one of these as workspaceId: %s", known)
	}
	return Workspace{}, fmt.Errorf("there is no workspace %.100q; the ids are: %s", id, known)
}

func (m *Manager) findFolder(given string) (Workspace, error) {
	folder := filepath.Clean(given)
	if filepath.Base(folder) == manifestFile {
		folder = filepath.Dir(folder)
	}
	if filepath.IsAbs(folder) {
		folder, _ = filepath.Rel(m.options.Files.Path, folder)
	}
	if !filepath.IsLocal(folder) || len(folder) > 1024 {
		return Workspace{}, fmt.Errorf("%.200q is outside the workspace; give a folder inside %s", given, m.options.Files.Path)
	}
	w := workspaceAt(folder)
	if m.runOf(w.ID) != nil || m.hasManifest(folder) {
		return w, nil
	}
	_, err := m.readManifest(w)
	return w, err
}
