package journal

import (
	"bytes"
	"errors"
	"os"
	"slices"
)

const blockSize = 256 << 10

// input is a segment or snapshot that is being read, by one goroutine.
type input struct {
	file File
	name fileName
	salt salt
	size int64

	end    int64  // of the good frames read so far
	synced int64  // how far they say the file was synced
	ended  bool   // they include the end frame
	fault  string // why there is no good frame at end
}

// block is a run of checked batches from one file.
type block struct {
	path    string
	kind    fileKind
	offset  int64
	data    []byte
	batches []span
}

// span is where a payload lies in a block's data.
type span struct {
	kind     frameKind
	from, to int
}

func (d *directory) openInput(name fileName) (*input, error) {
	file, err := d.fs.Open(d.path(name.String()), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	in := &input{file: file, name: name, end: fileHeaderSize}
	if err := in.readHeader(d.current().Directory); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return in, nil
}

func (in *input) readHeader(directory string) (err error) {
	if in.size, err = in.file.Size(); err != nil {
		return err
	}
	header := make([]byte, min(in.size, fileHeaderSize))
	if err := readAt(in.file, header, 0); err != nil {
		return err
	}
	in.salt, err = parseFileHeader(header, in.file.Name(), in.name, directory)
	return err
}

func (in *input) location() location { return location{in.name.number, in.end} }

func (in *input) more() bool { return !in.ended && in.fault == "" }

func (in *input) damage(evidence string) error {
	return &DamageError{in.file.Name(), in.end, in.fault + evidence}
}

// read fills b with the next batches: about blockSize, or one large batch.
func (in *input) read(b *block) error {
	*b = block{path: in.file.Name(), kind: in.name.kind, offset: in.end, data: b.data[:0], batches: b.batches[:0]}
	if err := in.extend(b, min(blockSize, in.size-in.end)); err != nil {
		return err
	}
	for first := true; in.more() && (first || in.end-b.offset+frameHeaderSize <= int64(len(b.data))); first = false {
		if err := in.readFrame(b); err != nil {
			return err
		}
	}
	return nil
}

// readFrame checks the frame at in.end, whose header b holds if the file does.
func (in *input) readFrame(b *block) error {
	room := in.size - in.end - frameHeaderSize
	if room < 0 {
		in.fault = "the file ends early"
		return nil
	}
	from := in.end - b.offset + frameHeaderSize
	f, ok := in.salt.parseFrame(b.data[from-frameHeaderSize:], in.end)
	if !ok {
		in.fault = "a batch has a bad header"
		return nil
	}
	if f.length > room {
		in.fault = "the file ends within a batch"
		return nil
	}
	to := from + f.length
	if err := in.extend(b, to); err != nil {
		return err
	}
	if checksum(b.data[from:to]) != f.checksum {
		in.fault = "a batch's checksum does not match"
		return nil
	}
	in.end, in.synced = b.offset+to, f.synced
	if in.ended = f.kind == kindEnd; !in.ended {
		b.batches = append(b.batches, span{f.kind, int(from), int(to)})
	}
	return nil
}

// extend reads on until b holds size bytes.
func (in *input) extend(b *block, size int64) error {
	have := len(b.data)
	if size <= int64(have) {
		return nil
	}
	b.data = slices.Grow(b.data, int(size)-have)[:size]
	return readAt(in.file, b.data[have:], b.offset+int64(have))
}

// tail is what lies after a file's good frames.
type tail struct {
	end    int64 // just past its last byte that is not zero
	frames bool  // it holds a frame header
	synced int64 // the furthest that such a header says the file was synced
}

// searchTail tries every offset, since a bad header hides where the next is.
func (in *input) searchTail() (tail, error) {
	t := tail{end: in.end}
	buffer := make([]byte, zeroStep)
	for offset := in.end; offset < in.size; offset += zeroStep - frameHeaderSize {
		data := buffer[:min(zeroStep, in.size-offset)]
		if err := readAt(in.file, data, offset); err != nil {
			return t, err
		}
		if bytes.Equal(data, zeros[:len(data)]) {
			continue
		}
		t.end = offset + int64(len(bytes.TrimRight(data, "\x00")))
		for i := 0; i+frameHeaderSize <= len(data); i++ {
			if f, ok := in.salt.parseFrame(data[i:], offset+int64(i)); ok {
				t.frames, t.synced = true, max(t.synced, f.synced)
			}
		}
	}
	return t, nil
}
