package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sluice/router/slot"
	"sluice/wire/link"
)

// A Queue is what its shard reports of a queue.
type Queue struct {
	link.QueueStats
	ShardID string
	// Name and GroupName are printable, and differ for different keys and groups.
	Name, GroupName string
}

// A QueueFilter selects the deepest queues whose keys match a pattern, or any if there are no patterns.
type QueueFilter struct {
	Patterns [][]byte
	Limit    int // at least 1
}

// A QueueList has the deepest queue first.
type QueueList struct {
	Queues      []Queue
	IsTruncated bool // the limit has left some out
}

// A QueuePageReader answers one query for one shard.
type QueuePageReader func(context.Context, *link.QueueQuery) (link.QueuePage, error)

// EscapeText escapes, as Go does, backslashes and whatever a terminal would obey or not show.
func EscapeText(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// formatName marks a shortened name with a sequence that EscapeText never writes.
func formatName(start []byte, digest string) string {
	if digest != "" {
		digest = `\…` + digest
	}
	return EscapeText(string(start)) + digest
}

// ScanQueues reads one shard's queues page by page. Once it has enough, it asks only for deeper ones.
func ScanQueues(ctx context.Context, shardID string, filter QueueFilter, readPage QueuePageReader) (list QueueList, err error) {
	for query := (link.QueueQuery{Patterns: filter.Patterns}); ; {
		page, err := readPage(ctx, &query)
		if err != nil {
			return QueueList{}, err
		}
		var found QueueList
		for _, q := range page.Queues {
			found.Queues = append(found.Queues, Queue{q, shardID, formatName(q.Key, q.KeyDigest), formatName(q.Group, q.GroupDigest)})
		}
		if list.Merge(found, filter.Limit); page.Cursor == 0 {
			return list, nil
		}
		if query.Cursor = page.Cursor; list.IsTruncated {
			query.MinDepth = list.Queues[len(list.Queues)-1].GetDepth() + 1
		}
	}
}

// ScanQueues reads the queues of a shard's primary, on one connection.
func (s Shards) ScanQueues(ctx context.Context, shard *slot.Shard, filter QueueFilter) (QueueList, error) {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	client := s.newClient(ctx, shard, 0)
	list, err := ScanQueues(ctx, shard.ID, filter, func(ctx context.Context, query *link.QueueQuery) (page link.QueuePage, err error) {
		encoded, _ := json.Marshal(query) // numbers and bytes cannot fail to encode
		reply, err := client.Do(ctx, "SLUICE", "QUEUES", encoded).Text()
		if err == nil {
			err = json.Unmarshal([]byte(reply), &page)
		}
		return page, err
	})
	return list, s.explainFailure(ctx, shard, err)
}

// ScanAllQueues merges the queues of the shards that serve, and says why the others are missing.
func (s Shards) ScanAllQueues(ctx context.Context, shards []slot.Shard, filter QueueFilter) (list QueueList, failures []error) {
	for _, answer := range AskAll(ctx, shards, func(ctx context.Context, shard *slot.Shard) (QueueList, error) {
		stats, err := s.Stats(ctx, shard)
		if err = cmp.Or(err, CheckServing(&stats)); err != nil {
			return QueueList{}, err
		}
		return s.ScanQueues(ctx, shard, filter)
	}) {
		if list.Merge(answer.Value, filter.Limit); answer.Err != nil {
			failures = append(failures, answer.Err)
		}
	}
	return list, failures
}

// Merge adds another list's queues, and keeps the first limit of all.
func (l *QueueList) Merge(other QueueList, limit int) {
	if l.IsTruncated = l.IsTruncated || other.IsTruncated; len(other.Queues) == 0 {
		return
	}
	all := slices.Concat(l.Queues, other.Queues)
	slices.SortStableFunc(all, compareNames)
	distinct := all[:1]
	for _, q := range all[1:] {
		if last := &distinct[len(distinct)-1]; compareNames(*last, q) == 0 {
			last.combine(&q)
		} else {
			distinct = append(distinct, q)
		}
	}
	slices.SortStableFunc(distinct, func(a, b Queue) int {
		return cmp.Or(b.GetDepth()-a.GetDepth(), b.Consumers-a.Consumers)
	})
	l.Queues, l.IsTruncated = distinct[:min(len(distinct), limit)], l.IsTruncated || len(distinct) > limit
}

func compareNames(a, b Queue) int {
	return cmp.Or(a.Database-b.Database, strings.Compare(a.Name, b.Name), strings.Compare(a.GroupName, b.GroupName))
}

// combine joins two reports of one queue. They describe the same keys twice, as during a
// move, or different keys of database 0. Either way the larger of each figure is right.
func (q *Queue) combine(other *Queue) {
	q.Type, q.Library, q.IsPaused = cmp.Or(q.Type, other.Type), cmp.Or(q.Library, other.Library), q.IsPaused || other.IsPaused
	q.Waiting, q.Overdue, q.Active = max(q.Waiting, other.Waiting), max(q.Overdue, other.Overdue), max(q.Active, other.Active)
	q.Scheduled, q.Retrying = max(q.Scheduled, other.Scheduled), max(q.Retrying, other.Retrying)
	q.Deferred, q.Dead, q.Completed = max(q.Deferred, other.Deferred), max(q.Dead, other.Dead), max(q.Completed, other.Completed)
	q.Consumers, q.Blocked, q.OldestAge = max(q.Consumers, other.Consumers), max(q.Blocked, other.Blocked), max(q.OldestAge, other.OldestAge)
	q.PushCount, q.PopCount = max(q.PushCount, other.PushCount), max(q.PopCount, other.PopCount)
	q.PushRate, q.PopRate = max(q.PushRate, other.PushRate), max(q.PopRate, other.PopRate)
}

// A QueueReport is what `sluice queues --json` prints.
type QueueReport struct {
	Queues      []QueueReportEntry `json:"queues"`
	IsTruncated bool               `json:"truncated"`
}

// A QueueReportEntry is one queue of a QueueReport.
type QueueReportEntry struct {
	Database         int     `json:"db"`
	Queue            string  `json:"queue"`
	Group            string  `json:"group,omitempty"`
	ShardID          string  `json:"shard"`
	Depth            int     `json:"depth"`
	OldestAgeSeconds float64 `json:"oldest_age_seconds"`
	link.QueueFigures
}

// MakeReport returns the list in its documented form.
func (l *QueueList) MakeReport() QueueReport {
	report := QueueReport{Queues: []QueueReportEntry{}, IsTruncated: l.IsTruncated}
	for _, q := range l.Queues {
		report.Queues = append(report.Queues, QueueReportEntry{q.Database, q.Name, q.GroupName, q.ShardID, q.GetDepth(), q.OldestAge.Seconds(), q.QueueFigures})
	}
	return report
}
