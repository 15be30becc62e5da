package transfer

import "bytes"

// queuePrefixes begin the keys of the libraries that use several slots in one command under their defaults.
var queuePrefixes = []struct{ prefix, library string }{
	{"bull:", "BullMQ"},
	{"rq:", "RQ"},
	{"resque:", "Resque"},
	{"dramatiq:", "Dramatiq"},
	{"_kombu.binding.", "Celery"},
	{"celery-task-meta-", "Celery"},
	{"queue:", "Sidekiq"},
	{"stat:processed", "Sidekiq"},
}

// DetectQueueLibrary names the queue library that a key belongs to, if that library
// would get CROSSSLOT errors on database 0. Otherwise it returns "".
func DetectQueueLibrary(key []byte) string {
	for _, p := range queuePrefixes {
		if len(key) >= len(p.prefix) && key[0] == p.prefix[0] && string(key[:len(p.prefix)]) == p.prefix && bytes.IndexByte(key, '{') < 0 {
			return p.library
		}
	}
	switch string(key) {
	case "schedule", "retry", "dead":
		return "Sidekiq"
	case "celery", "unacked", "unacked_index":
		return "Celery"
	}
	return ""
}
