package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// soleNodeName is a file of its own, so that a backup lacks it and a full disk can still delete it.
const soleNodeName = "sole-node"

// soleNodeFile says that the directory's node was the only one of its shard. It is stored like identityFile.
type soleNodeFile struct {
	Directory string `json:"directory"`
	Addr      string `json:"addr"`
	Term      uint64 `json:"term"`
}

// GetSoleNode returns what SetSoleNode has recorded. addr is empty if there is no valid record.
func (j *Journal) GetSoleNode() (addr string, term uint64) {
	identity := j.Identity()
	data, _, err := j.directory.readSmallFile(soleNodeName)
	line, _, _ := bytes.Cut(data, []byte("\n"))
	var file soleNodeFile
	if err != nil || !bytes.Equal(data, withChecksum(line)) || json.Unmarshal(line, &file) != nil || file.Directory != identity.Directory || identity.Backup {
		return "", 0
	}
	return file.Addr, file.Term
}

// SetSoleNode durably records that this node, at addr, is the only one of its shard in term.
func (j *Journal) SetSoleNode(addr string, term uint64) error {
	line, _ := json.Marshal(soleNodeFile{j.Identity().Directory, addr, term}) // strings and numbers always encode
	return explain(j.directory.put(soleNodeName, func(file File) error { return writeAt(file, withChecksum(line), 0) }))
}

// ClearSoleNode durably deletes that record, if there is one.
func (j *Journal) ClearSoleNode() error {
	d := j.directory
	if err := d.fs.Remove(d.path(soleNodeName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.fs.SyncDir(d.dir)
}

func (d *directory) readSmallFile(name string) (data []byte, path string, err error) {
	file, err := d.fs.Open(d.path(name), os.O_RDONLY)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, "", err
	}
	data = make([]byte, min(size, maxIdentitySize))
	return data, file.Name(), readAt(file, data, 0)
}
