package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
)

const (
	identityName    = "identity"
	maxIdentitySize = 16 << 20
)

// Identity names a data directory and its owners.
type Identity struct {
	Cluster   string `json:"cluster"` // empty until the shard has joined one
	Shard     string `json:"shard"`
	Node      string `json:"node,omitempty"` // empty for the shard's first node, whose id is the shard's
	Directory string `json:"folder"`         // random, made with the directory
	// Backup is set in a directory that Backup wrote, which may lack batches that its node acknowledged.
	Backup bool `json:"backup,omitzero"`
}

func (i Identity) describeOwner() string {
	if i.Node == "" {
		return fmt.Sprintf("shard %q", i.Shard)
	}
	return fmt.Sprintf("shard %q (node %q)", i.Shard, i.Node)
}

// identityFile is stored as a line of JSON and a line with its checksum.
// Optional fields may be added within a format.
type identityFile struct {
	Format int `json:"format"`
	Identity
	// Synced is how far the journal is known to reach: its start once it
	// has one, and its end as of the last clean stop.
	Synced location `json:"synced"`
}

// location is a byte offset in the journal. Segments count from 1.
type location struct {
	Segment uint64 `json:"segment"`
	Offset  int64  `json:"offset"`
}

func (p location) before(q location) bool {
	return p.Segment < q.Segment || p.Segment == q.Segment && p.Offset < q.Offset
}

func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\ncrc32c %08x\n", line, checksum(line))
}

func parseIdentity(data []byte, path string) (identityFile, error) {
	var file identityFile
	line, _, _ := bytes.Cut(data, []byte("\n"))
	err := json.Unmarshal(line, &file)
	if file.Format > Format { // first, as a later format may be checked in another way
		return file, formatError(path, file.Format)
	}
	if err != nil || !bytes.Equal(data, withChecksum(line)) || file.Format < oldestFormat || len(file.Directory) != directoryIDSize {
		return file, &DamageError{path, 0, "its checksum does not match"}
	}
	return file, nil
}

func (d *directory) readIdentity() error {
	data, path, err := d.readSmallFile(identityName)
	if err == nil {
		d.identity, err = parseIdentity(data, path)
	}
	return err
}

// claim reads the identity, or makes one if the directory was never used.
func (d *directory) claim(owner Identity) error {
	files, err := d.list()
	if err != nil {
		return err
	}
	switch err := d.readIdentity(); {
	case errors.Is(err, fs.ErrNotExist):
		if !files.empty() {
			return d.missing(identityName, "the directory holds a journal")
		}
	case err != nil:
		return err
	case d.identity.Shard == owner.Shard && d.identity.Node == owner.Node:
		return nil
	case d.identity.Shard == owner.Shard && d.identity.Backup: // any node of its shard may restore it
		return d.update(func(file *identityFile) { file.Node = owner.Node })
	case d.identity.Cluster != "" || d.identity.Synced.Segment != 0 || !files.empty():
		return fmt.Errorf("the data directory %s belongs to %s, not to %s: check --id and --data",
			d.dir, d.identity.describeOwner(), owner.describeOwner())
	}
	id := make([]byte, directoryIDSize/2)
	_, _ = rand.Read(id) // never fails
	owner.Directory = hex.EncodeToString(id)
	return d.update(func(file *identityFile) { *file = identityFile{Format: Format, Identity: owner} })
}

// refuseJournal keeps a shard that would ignore a journal from starting on one.
func (d *directory) refuseJournal() error {
	files, err := d.list()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && !files.empty() {
		return fmt.Errorf("the data directory %s holds a journal, which --durability none would ignore: "+
			"use always or everysec, or another directory", d.dir)
	}
	return err
}

func (d *directory) current() identityFile {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

// update durably replaces the identity file with a changed one.
func (d *directory) update(change func(*identityFile)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed := d.identity
	if change(&changed); changed == d.identity {
		return nil
	}
	line, err := json.Marshal(changed)
	if err != nil {
		return err
	}
	if err := d.put(identityName, func(file File) error { return writeAt(file, withChecksum(line), 0) }); err != nil {
		return err
	}
	d.identity = changed
	return nil
}

// markSynced records that the journal reaches at least as far as p.
func (d *directory) markSynced(p location) error {
	return d.update(func(file *identityFile) { file.Synced = p })
}
