package acl

import (
	"cmp"
	"slices"
	"time"

	"sluice/wire/resp"
)

const (
	// MaxLogLength is the number of entries that ACL LOG keeps for each tenant, and for all other users.
	MaxLogLength = 128
	// As in Redis, a denial joins an equal one among the newest entries, if that is recent.
	maxGroupingDepth = 10
	maxGroupingAge   = time.Minute
	maxLoggedLength  = 1024 // of each text
)

// A LogEntry is a denial and its repeats. Its texts are bytes, since it is sent as JSON.
type LogEntry struct {
	Reason                       Reason
	Context                      Context
	UserName, Object, ClientInfo []byte
	Tenant                       string // of the connection's user
	Count                        int64
	CreateTime, UpdateTime       int64 // Unix microseconds
}

func truncate(text string) []byte { return []byte(text[:min(len(text), maxLoggedLength)]) }

// MakeLogEntry returns the entry for one denial of a request by user, without its client and times.
func (d *Denial) MakeLogEntry(context Context, user *User) LogEntry {
	return LogEntry{Reason: d.Reason, Context: context, UserName: truncate(d.UserName), Object: truncate(d.Object), Tenant: user.Tenant, Count: 1}
}

// AddLogEntry puts an entry at the start of entries, which are newest first, and returns at most MaxLogLength.
func AddLogEntry(entries []LogEntry, added LogEntry) []LogEntry {
	for i, e := range entries[:min(len(entries), maxGroupingDepth)] {
		if e.Reason == added.Reason && e.Context == added.Context && e.Tenant == added.Tenant && string(e.Object) == string(added.Object) &&
			string(e.UserName) == string(added.UserName) && added.CreateTime-e.UpdateTime <= maxGroupingAge.Microseconds() {
			added.Count, added.CreateTime = added.Count+e.Count, min(added.CreateTime, e.CreateTime)
			entries = slices.Delete(entries, i, i+1)
			break
		}
	}
	return slices.Insert(entries[:min(len(entries), MaxLogLength-1)], 0, added)
}

// A Log is one worker's part of ACL LOG. Its zero value is empty.
type Log struct {
	byTenant map[string][]LogEntry
	lastTime int64
}

// Add logs an entry. Times never repeat, so they order the entries and serve as their ids.
func (l *Log) Add(entry LogEntry, clientInfo string, now time.Time) {
	if l.byTenant == nil {
		l.byTenant = map[string][]LogEntry{}
	}
	l.lastTime = max(l.lastTime+1, now.UnixMicro())
	entry.ClientInfo, entry.CreateTime, entry.UpdateTime = truncate(clientInfo), l.lastTime, l.lastTime
	l.byTenant[entry.Tenant] = AddLogEntry(l.byTenant[entry.Tenant], entry)
}

// List returns the newest entries of a tenant, or if it is empty, of all users.
func (l *Log) List(tenant string) (entries []LogEntry) {
	for owner, owned := range l.byTenant {
		if tenant == "" || tenant == owner {
			entries = append(entries, owned...)
		}
	}
	slices.SortFunc(entries, func(a, b LogEntry) int { return cmp.Compare(b.UpdateTime, a.UpdateTime) })
	return entries[:min(len(entries), MaxLogLength)]
}

// Reset deletes the entries of a tenant, or if it is empty, of all users.
func (l *Log) Reset(tenant string) {
	if delete(l.byTenant, tenant); tenant == "" {
		l.byTenant = nil
	}
}

// WriteLog merges the entries of all workers, and writes the newest maxCount as the reply to ACL LOG.
func WriteLog(w *resp.Writer, entries []LogEntry, maxCount int64, now time.Time) {
	slices.SortStableFunc(entries, func(a, b LogEntry) int { return cmp.Compare(a.UpdateTime, b.UpdateTime) })
	var merged []LogEntry
	for _, entry := range entries {
		merged = AddLogEntry(merged, entry)
	}
	merged = merged[:max(min(maxCount, int64(len(merged))), 0)]
	writeKey := func(key string) *resp.Writer {
		w.BulkString(key)
		return w
	}
	w.Array(len(merged))
	for _, e := range merged {
		w.Map(10)
		writeKey("count").Int(e.Count)
		writeKey("reason").BulkString(e.Reason.String())
		writeKey("context").BulkString(string(e.Context))
		writeKey("object").Bulk(e.Object)
		writeKey("username").Bulk(e.UserName)
		writeKey("age-seconds").Double(float64(max(now.UnixMilli()-e.UpdateTime/1000, 0)) / 1000)
		writeKey("client-info").Bulk(e.ClientInfo)
		writeKey("entry-id").Int(e.CreateTime)
		writeKey("timestamp-created").Int(e.CreateTime / 1000)
		writeKey("timestamp-last-updated").Int(e.UpdateTime / 1000)
	}
}
