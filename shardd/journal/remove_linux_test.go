package journal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestRemoveLeavesOthersTheirContent(t *testing.T) {
	content := bytes.Repeat([]byte("job"), freeStep)
	// Each shares the file at path, and returns how to read it later.
	sharers := map[string]func(path, other string) (read func() ([]byte, error), err error){
		"nobody": func(_, _ string) (func() ([]byte, error), error) {
			return func() ([]byte, error) { return content, nil }, nil
		},
		"a reader": func(path, _ string) (func() ([]byte, error), error) {
			file, err := os.Open(path)
			t.Cleanup(func() { file.Close() })
			return func() ([]byte, error) { return io.ReadAll(file) }, err
		},
		"a hard link": func(path, other string) (func() ([]byte, error), error) {
			return func() ([]byte, error) { return os.ReadFile(other) }, os.Link(path, other)
		},
		"a symbolic link's target": func(path, other string) (func() ([]byte, error), error) {
			return func() ([]byte, error) { return os.ReadFile(other) }, errors.Join(os.Rename(path, other), os.Symlink(other, path))
		},
	}
	for name, share := range sharers {
		path := filepath.Join(t.TempDir(), "snapshot")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := share(path, path+".other")
		if err = errors.Join(err, Disk{}.Remove(path)); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("shared with %s, the name stays: %v", name, err)
		}
		if got, err := read(); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%s is left %d of %d bytes: %v", name, len(got), len(content), err)
		}
	}
}
