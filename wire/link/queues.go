package link

import (
	"fmt"
	"time"

	"github.com/zeebo/xxh3"
)

// A QueueQuery is the argument of SLUICE QUEUES, as JSON.
type QueueQuery struct {
	Cursor uint64 `json:"cursor"` // 0 at first, and then the last page's
	// MinDepth leaves out the queues that are less deep, and those of which each key is shorter.
	MinDepth int `json:"min_depth"`
	// Patterns are globs, one of which must match a queue's key, unless there are none.
	Patterns [][]byte `json:"patterns"`
}

// A QueuePage is the reply to SLUICE QUEUES. A queue may be on several pages.
type QueuePage struct {
	Queues []QueueStats `json:"queues"`
	Cursor uint64       `json:"cursor"` // 0 after the last page
}

// QueueStats describes a list, a sorted set, a stream, one of its consumer groups, or all
// the keys that a library has for one queue. Key then names the list of its waiting jobs.
type QueueStats struct {
	Database    int    `json:"db"`
	Key         []byte `json:"key"`
	KeyDigest   string `json:"key_digest,omitempty"` // see ShortenName
	Group       []byte `json:"group,omitempty"`
	GroupDigest string `json:"group_digest,omitempty"`
	QueueFigures
	OldestAge time.Duration `json:"oldest_age_ns"` // of the waiting and overdue jobs
}

// QueueFigures is the part of QueueStats that `sluice queues --json` prints unchanged.
type QueueFigures struct {
	Type     string `json:"type,omitempty"` // empty if the key does not exist
	Library  string `json:"library,omitempty"`
	IsPaused bool   `json:"paused"`

	Waiting   int `json:"waiting"`
	Overdue   int `json:"overdue"` // scheduled or retrying, and past their time
	Active    int `json:"active"`
	Scheduled int `json:"scheduled"`
	Retrying  int `json:"retrying"`
	Deferred  int `json:"deferred"` // waiting for other jobs
	Dead      int `json:"dead"`
	Completed int `json:"completed"`

	Consumers int `json:"consumers"`
	Blocked   int `json:"blocked"` // the consumers that are parked now

	// The counts start at 0 whenever the shard begins to observe the queue.
	PushCount int64   `json:"pushed"`
	PopCount  int64   `json:"popped"`
	PushRate  float64 `json:"pushes_per_second"`
	PopRate   float64 `json:"pops_per_second"`
}

// GetDepth counts the jobs that could run now.
func (q *QueueFigures) GetDepth() int { return q.Waiting + q.Overdue }

// ShortenName returns a copy of a name's start and, unless that is all of it, a digest of the whole.
func ShortenName(name []byte) (start []byte, digest string) {
	const maxSize = 256
	if len(name) > maxSize {
		digest = fmt.Sprintf("%x", xxh3.Hash128(name).Bytes())
	}
	return append([]byte{}, name[:min(len(name), maxSize)]...), digest
}
