package queues

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// maxLayoutKeySize is the size of the longest key that is matched against the layouts.
const maxLayoutKeySize = 1024

// A role says what the elements of a key are to its queue.
type role uint8

const (
	waiting role = iota
	active
	scheduled // by score; those whose time has passed are overdue
	retrying  // likewise
	deferred
	dead
	completed
	signal // no jobs, but the queue's consumers block on it
)

// A part is one key of a queue. Its name is the stem between a prefix and a suffix.
type part struct {
	prefix, suffix string
	kind           value.Kind
	role           role
}

// A layout is how a library spreads one queue over keys. The first part names the queue.
type layout struct {
	library string
	parts   []part
	// scoresPerMillisecond converts the scores of scheduled and retrying jobs to Unix time.
	scoresPerMillisecond float64
	// isConfirmed, unless nil, tells the library's keys from others with such names.
	isConfirmed func(db database, stem []byte) bool
	// isPaused and isRetry may be nil. The latter takes a member of a scheduled set.
	isPaused func(db database, stem []byte) bool
	isRetry  func(db database, stem, jobID []byte) bool
}

func (p *part) makeKey(stem []byte) []byte {
	return append(append(append(make([]byte, 0, len(p.prefix)+len(stem)+len(p.suffix)), p.prefix...), stem...), p.suffix...)
}

func (p *part) cutStem(key []byte) (stem []byte, found bool) {
	end := len(key) - len(p.suffix)
	if end < len(p.prefix) || string(key[end:]) != p.suffix || string(key[:len(p.prefix)]) != p.prefix {
		return nil, false
	}
	return key[len(p.prefix):end], true
}

func join(stem []byte, suffix string) []byte { return append(slices.Clip(stem), suffix...) }

const secondScores = 1e-3

// The stem is PREFIX:NAME. A delayed job's score has its time above 12 bits of a counter.
var bullMQ = layout{
	library: "bullmq", scoresPerMillisecond: 1 << 12,
	parts: []part{
		{"", ":wait", value.List, waiting}, {"", ":paused", value.List, waiting}, {"", ":prioritized", value.SortedSet, waiting},
		{"", ":active", value.List, active}, {"", ":delayed", value.SortedSet, scheduled}, {"", ":waiting-children", value.SortedSet, deferred},
		{"", ":failed", value.SortedSet, dead}, {"", ":completed", value.SortedSet, completed}, {"", ":marker", value.SortedSet, signal},
	},
	isConfirmed: isBullMQ,
	isPaused:    func(db database, stem []byte) bool { return db.hasField(join(stem, ":meta"), "paused") },
	isRetry: func(db database, stem, jobID []byte) bool {
		return db.hasField(append(join(stem, ":"), jobID...), "atm") // attempts made
	},
}

func isBullMQ(db database, stem []byte) bool {
	return bytes.HasPrefix(stem, []byte("bull:")) || db.getKind(join(stem, ":meta")) == value.Hash
}

var rq = layout{
	library: "rq", scoresPerMillisecond: secondScores,
	parts: []part{
		{"rq:queue:", "", value.List, waiting}, {"rq:wip:", "", value.SortedSet, active}, {"rq:scheduled:", "", value.SortedSet, scheduled},
		{"rq:deferred:", "", value.SortedSet, deferred}, {"rq:failed:", "", value.SortedSet, dead}, {"rq:finished:", "", value.SortedSet, completed},
	},
	isPaused: func(db database, _ []byte) bool { return db.getKind([]byte("rq:suspended")) != value.None },
	isRetry: func(db database, _, jobID []byte) bool {
		return db.hasField(append([]byte("rq:job:"), jobID...), "started_at")
	},
}

var asynq = layout{
	library: "asynq", scoresPerMillisecond: secondScores,
	parts: []part{
		{"asynq:{", "}:pending", value.List, waiting}, {"asynq:{", "}:active", value.List, active},
		{"asynq:{", "}:scheduled", value.SortedSet, scheduled}, {"asynq:{", "}:retry", value.SortedSet, retrying},
		{"asynq:{", "}:archived", value.SortedSet, dead}, {"asynq:{", "}:completed", value.SortedSet, completed},
	},
	isPaused: func(db database, stem []byte) bool {
		return db.getKind((&part{prefix: "asynq:{", suffix: "}:paused"}).makeKey(stem)) != value.None
	},
}

// Sidekiq's queues share three sets, each of which is reported by itself. The stem is a namespace.
func makeSidekiqSet(name string, r role) *layout {
	return &layout{
		library: "sidekiq", scoresPerMillisecond: secondScores, parts: []part{{"", name, value.SortedSet, r}},
		isConfirmed: func(db database, stem []byte) bool {
			return (len(stem) == 0 || stem[len(stem)-1] == ':') &&
				(isSidekiq(db, stem) || bytes.Contains(db.peekElement(join(stem, name)), []byte(`"jid":"`)))
		},
	}
}

func isSidekiq(db database, namespace []byte) bool {
	return db.getKind(join(namespace, "queues")) == value.Set || db.getKind(join(namespace, "processes")) == value.Set
}

var sidekiqQueue = layout{
	library: "sidekiq", parts: []part{{"", "", value.List, waiting}},
	isConfirmed: func(db database, key []byte) bool {
		index := bytes.Index(key, []byte("queue:"))
		return index >= 0 && isSidekiq(db, key[:index])
	},
}

// Celery keeps each priority above 0 in a list of its own, and the jobs that any worker holds in one set.
var (
	celeryQueue = layout{library: "celery", parts: listCeleryParts()}
	// The stem is a global key prefix.
	celeryUnacked = layout{
		library: "celery", parts: []part{{"", "unacked_index", value.SortedSet, active}},
		isConfirmed: func(db database, stem []byte) bool {
			return len(stem) == 0 || db.getKind(join(stem, "unacked")) == value.Hash
		},
	}
)

const celerySeparator = "\x06\x16"

func listCeleryParts() []part {
	parts := []part{{"", "", value.List, waiting}}
	for priority := 1; priority <= 9; priority++ {
		parts = append(parts, part{"", celerySeparator + strconv.Itoa(priority), value.List, waiting})
	}
	return parts
}

// layouts are tried in order. A list that fits none may be the first part of celeryQueue.
var layouts = []*layout{
	&rq, &asynq, &bullMQ, makeSidekiqSet("schedule", scheduled), makeSidekiqSet("retry", retrying), makeSidekiqSet("dead", dead),
	&celeryUnacked, &sidekiqQueue,
}

// findLayout returns the layout and stem of a key, or nil. Its kind is value.None if it does not exist.
func findLayout(db database, key []byte, kind value.Kind) (*layout, []byte) {
	if len(key) > maxLayoutKeySize {
		return nil, nil
	}
	if len(key) > len(celerySeparator) && key[len(key)-2] == celerySeparator[1] {
		if stem, found := celeryQueue.match(db, celeryQueue.parts[1:], key, kind); found {
			return &celeryQueue, stem
		}
	}
	for _, l := range layouts {
		if stem, found := l.match(db, l.parts, key, kind); found {
			return l, stem
		}
	}
	return nil, nil
}

func (l *layout) match(db database, parts []part, key []byte, kind value.Kind) (stem []byte, found bool) {
	for i := range parts {
		stem, found = parts[i].cutStem(key)
		if !found || kind != value.None && kind != parts[i].kind || l.isConfirmed != nil && !l.isConfirmed(db, stem) {
			continue
		}
		// A key of another kind that has the queue's name is reported under that name.
		if mainKind := db.getKind(l.parts[0].makeKey(stem)); mainKind == value.None || mainKind == l.parts[0].kind {
			return stem, true
		}
	}
	return nil, false
}

// isCeleryMessage recognizes the start of an element that Celery's transport has written.
func isCeleryMessage(element []byte) bool { return bytes.HasPrefix(element, []byte(`{"body": "`)) }

// isAuxiliary reports whether a key is a library's bookkeeping, such as its events, leases or results.
func isAuxiliary(db database, keyBytes []byte) bool {
	if len(keyBytes) > maxLayoutKeySize {
		return false
	}
	switch key := string(keyBytes); {
	case strings.HasPrefix(key, "rq:"):
		return strings.HasPrefix(key, "rq:results:") || strings.HasPrefix(key, "rq:executions:") || strings.HasPrefix(key, "rq:canceled:") ||
			strings.HasPrefix(key, "rq:queue:") && strings.HasSuffix(key, ":intermediate")
	case strings.HasPrefix(key, "asynq:{"):
		return strings.HasSuffix(key, "}:lease") || strings.HasSuffix(key, "}:aggregation_sets") || strings.Contains(key, "}:g:")
	case key == "asynq:servers", key == "asynq:workers", key == "asynq:schedulers",
		strings.HasPrefix(key, "asynq:schedulers:"), strings.HasPrefix(key, "asynq:scheduler_history:"):
		return true
	case strings.Contains(key, "celery-taskset-meta-"), strings.Contains(key, ".reply.celery.pidbox"):
		return true
	case strings.HasSuffix(key, "-signals"): // follows the name of a Sidekiq process
		return isSidekiq(db, nil) || db.getKind(keyBytes[:len(key)-len("-signals")]) == value.Hash
	}
	// BullMQ's follow the stem, or the stem and a job's id, which has up to three segments.
	end := bytes.LastIndexByte(keyBytes, ':')
	switch string(keyBytes[end+1:]) {
	case "events", "repeat", "priority":
		return end > 0 && isBullMQ(db, keyBytes[:end])
	case "logs", "unsuccessful", "data":
		for range 3 {
			if end = bytes.LastIndexByte(keyBytes[:max(end, 0)], ':'); end > 0 && isBullMQ(db, keyBytes[:end]) {
				return true
			}
		}
	}
	return false
}

// peekElement returns the start of the first element of a list or sorted set, or nil.
func (db database) peekElement(key []byte) (element []byte) {
	const maxSize = 4096
	switch v := db.getValue(key).(type) {
	case *list.List:
		element = v.Peek(list.Left)
	case *zset.Set:
		element, _ = v.At(0)
	}
	return element[:min(len(element), maxSize)]
}
