package record

// A Batch collects the records that the journal is to keep whole or not at all.
type Batch struct {
	// Enabled is false while nothing keeps records: during replay, and without a journal.
	Enabled bool
	Encoded []byte
}

// Add appends a record, if the batch is enabled.
func (b *Batch) Add(r *Record) {
	if b.Enabled {
		b.Encoded = r.Append(b.Encoded)
	}
}

// AddEncoded appends encoded records, if the batch is enabled.
func (b *Batch) AddEncoded(records []byte) {
	if b.Enabled {
		b.Encoded = append(b.Encoded, records...)
	}
}

// Take empties the batch. The records that it returns are valid until the next are added.
func (b *Batch) Take() []byte {
	records := b.Encoded
	b.Encoded = Recycle(records)
	return records
}

// Recycle empties a buffer, or drops it if a huge value has enlarged it.
func Recycle(buffer []byte) []byte {
	const maxKeptSize = 8 << 20
	if cap(buffer) > maxKeptSize {
		return nil
	}
	return buffer[:0]
}
