package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxReplyBytes = 100_000
	maxFileBytes  = 16 << 20 // to write, edit or search
	maxListed     = 1000
	byteOrderMark = "\uFEFF"
)

// Tools returns the entry's tools.
func (f Filesystem) Tools() []Tool {
	path := property("string", "A path relative to the workspace.")
	folder := property("string", "A folder relative to the workspace. Default: the workspace.")
	changes := new(sync.Mutex) // models send edits to one file in parallel
	return []Tool{
		fileTool("read_file", "Read a text file, or some of its lines. A PNG, JPEG, GIF or WebP file comes back as an image.", nil, f.readFile,
			objectSchema(object{
				"path":   path,
				"offset": property("integer", "The first line to read, counted from 1."),
				"limit":  property("integer", "The most lines to read."),
			}, "path")),
		fileTool("write_file", "Create or replace a file, and any folders above it.", changes, f.writeFile,
			objectSchema(object{"path": path, "content": property("string", "The file's whole text.")}, "path", "content")),
		fileTool("edit_file", "Replace exact text in a file. The file keeps its line ends and encoding.", changes, f.editFile,
			objectSchema(object{
				"path":        path,
				"old_text":    property("string", "The text to replace. It must occur once, unless replace_all is set."),
				"new_text":    property("string", "The text to put there."),
				"replace_all": property("boolean", "Replace every occurrence."),
			}, "path", "old_text", "new_text")),
		fileTool("list_directory", "List a folder. Folders end in /, links in @, and files show their size in bytes.", nil, f.listDirectory,
			objectSchema(object{"path": folder})),
		fileTool("search_files", "Find files by name, or lines by content, in a folder and those below it. Links, .git and node_modules are not entered.", nil, f.searchFiles,
			objectSchema(object{
				"path":    folder,
				"glob":    property("string", "Which files: *.go matches names, and src/**/*.go paths below the folder."),
				"pattern": property("string", "A regular expression (RE2) for lines; start it with (?i) to ignore case. Without it, only paths are listed."),
			})),
		fileTool("move_file", "Move or rename a file or folder.", changes, f.moveFile,
			objectSchema(object{
				"source":      path,
				"destination": property("string", "The new path, with the name."),
				"overwrite":   property("boolean", "Replace a file that is already there."),
			}, "source", "destination")),
		fileTool("delete_file", "Delete a file, a link or a folder for good.", changes, f.deleteFile,
			objectSchema(object{"path": path, "recursive": property("boolean", "Delete a folder with everything in it.")}, "path")),
	}
}

// fileTool builds a tool that runs under the lock, or is read-only if there is none.
func fileTool[In any](name, description string, lock *sync.Mutex, run func(context.Context, In) (*mcp.CallToolResult, error), schema object) Tool {
	return Tool{
		Schema: &mcp.Tool{Name: name, Description: description, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: lock == nil}},
		Handler: func(ctx context.Context, args json.RawMessage, _ Progress) *mcp.CallToolResult {
			var in In
			var given map[string]json.RawMessage
			if err := decodeArguments(args, &in); err != nil {
				return errorResult("%v", err)
			}
			_ = json.Unmarshal(args, &given)
			required, _ := schema["required"].([]string)
			for _, name := range required {
				if given[name] == nil || string(given[name]) == "null" {
					return errorResult("the argument %q is required", name)
				}
			}
			if lock != nil {
				lock.Lock()
				defer lock.Unlock()
			}
			result, err := run(ctx, in)
			if err != nil {
				return errorResult("%v", err)
			}
			return result
		},
	}
}

func (f Filesystem) writeFile(_ context.Context, in struct{ Path, Content string }) (*mcp.CallToolResult, error) {
	written, err := f.Write(in.Path, strings.NewReader(in.Content), maxFileBytes)
	return textResult(fmt.Sprintf("Wrote %d bytes to %s.", written, in.Path)), err
}

func (f Filesystem) listDirectory(_ context.Context, in struct{ Path string }) (*mcp.CallToolResult, error) {
	entries, more, err := f.List(in.Path, maxListed)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return textResult("The folder is empty."), nil
	}
	var text strings.Builder
	for _, entry := range entries {
		switch name := displayName(entry.Name()); entry.Mode().Type() {
		case fs.ModeDir:
			fmt.Fprintf(&text, "%s/\n", name)
		case fs.ModeSymlink:
			fmt.Fprintf(&text, "%s@\n", name)
		default:
			fmt.Fprintf(&text, "%s\t%d\n", name, entry.Size())
		}
	}
	if more {
		fmt.Fprintf(&text, "[only %d entries are shown; use search_files to find others]\n", maxListed)
	}
	return textResult(text.String()), nil
}

// displayName quotes a name that could pass for several lines.
func displayName(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '\uFFFD' }) {
		return fmt.Sprintf("%q", name)
	}
	return name
}

// belowRoot is local for the operations that must not touch the root itself.
func (f Filesystem) belowRoot(path string) (string, error) {
	name, err := f.local(path)
	if name == "." {
		return "", invalidPath(path, "is the workspace itself")
	}
	return name, err
}

func (f Filesystem) moveFile(_ context.Context, in struct {
	Source, Destination string
	Overwrite           bool
}) (*mcp.CallToolResult, error) {
	source, sourceErr := f.belowRoot(in.Source)
	destination, destinationErr := f.belowRoot(in.Destination)
	if err := errors.Join(sourceErr, destinationErr); err != nil {
		return nil, err
	}
	if _, err := f.Root.Lstat(source); err != nil {
		return nil, classify(in.Source, err)
	}
	if _, err := f.Root.Lstat(destination); err == nil && !in.Overwrite {
		return nil, fmt.Errorf("%q exists; set overwrite to replace it", in.Destination)
	}
	err := f.Root.MkdirAll(filepath.Dir(destination), 0o777)
	if err == nil {
		err = f.Root.Rename(source, destination)
	}
	return textResult(fmt.Sprintf("Moved %s to %s.", in.Source, in.Destination)), classify(in.Destination, err)
}

func (f Filesystem) deleteFile(_ context.Context, in struct {
	Path      string
	Recursive bool
}) (*mcp.CallToolResult, error) {
	name, err := f.belowRoot(in.Path)
	if err != nil {
		return nil, err
	}
	err = f.Root.Remove(name)
	if errors.Is(err, fs.ErrExist) { // which covers "not empty"
		if !in.Recursive {
			return nil, fmt.Errorf("%q is not empty; set recursive to delete everything in it", in.Path)
		}
		err = f.Root.RemoveAll(name)
	}
	return textResult(fmt.Sprintf("Deleted %s.", in.Path)), classify(in.Path, err)
}
