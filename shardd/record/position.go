package record

// A Position identifies a batch of records in a shard's journal. Indexes count
// batches from 1 without gaps, and terms never decrease. The zero Position
// precedes the first batch.
type Position struct{ Term, Index uint64 }
