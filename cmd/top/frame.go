package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"sluice/cmd/admin"
)

const (
	// The figures beside three sparklines take about this many cells.
	shardFigures = 62
	// replicaFigures is added to shardFigures if any shard has replicas.
	replicaFigures = 25
)

// A frame is a view as lines of text.
type frame struct {
	title                    string
	problems                 []string
	shards, backlogs, states table
}

func layOut(v view, width int) frame {
	f := frame{title: title(v.shards), shards: shardTable(v.shards, width)}
	for _, problem := range v.problems {
		f.problems = append(f.problems, admin.EscapeText(problem))
	}
	f.backlogs, f.states = makeQueuePanels(v.queues.Queues, width)
	return f
}

// plain returns the frame as one text, with at most so many queues of each kind.
func (f frame) plain(queues int) string {
	lines := slices.Concat([]string{f.title}, f.problems, []string{"", f.shards.head}, f.shards.rows)
	for i, t := range []table{f.backlogs, f.states} {
		if i == 0 || len(t.rows) > 0 {
			lines = slices.Concat(lines, []string{"", t.head}, t.rows[:min(len(t.rows), queues)])
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func title(shards []shardView) string {
	var rate, keys, waiters int64
	for _, s := range shards {
		if s.up {
			rate, keys, waiters = rate+max(s.rate.last(), 0), keys+s.stats.TotalKeys(), waiters+s.waiters.last()
		}
	}
	return fmt.Sprintf("Sluice: %s, %s commands/s, %s, %s", count(int64(len(shards)), "shard"), humanize.Comma(rate),
		count(keys, "key"), count(waiters, "waiter"))
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

func shardTable(shards []shardView, width int) table {
	columns := []column{{"SHARD", -5}, {"KEYS", 10}, {"COMMANDS/S", 10}, {}, {"MEMORY", 8}, {"FULL", 4}, {}, {"WAITERS", 7}, {}}
	hasReplicas := slices.ContainsFunc(shards, func(s shardView) bool { return len(s.stats.Replication.Replicas) > 0 })
	if hasReplicas {
		columns, width = slices.Insert(columns, 1, column{"PRIMARY", -7}, column{"IN SYNC", 7}, column{"LAG", 5}), width-replicaFigures
	}
	sparkWidth := min(max((width-shardFigures)/3, 0), longestHistory)
	var rows [][]string
	for _, s := range shards {
		keys, rate, memory, full, waiters := "DOWN", "-", "-", "-", "-"
		if s.up {
			keys, waiters = humanize.Comma(s.stats.TotalKeys()), humanize.Comma(s.waiters.last())
			memory = humanize.IBytes(uint64(max(s.stats.Memory, 0)))
			full = fmt.Sprintf("%d%%", 100*s.stats.Memory/max(s.stats.MaxMemory, 1))
		}
		if s.rate.last() != unknown {
			rate = humanize.Comma(s.rate.last())
		}
		row := []string{admin.EscapeText(s.id), keys, rate, sparkline(s.rate, sparkWidth),
			memory, full, sparkline(s.memory, sparkWidth), waiters, sparkline(s.waiters, sparkWidth)}
		if hasReplicas {
			row = slices.Insert(row, 1, s.describeReplication()...)
		}
		rows = append(rows, row)
	}
	return newTable(columns, rows)
}

// describeReplication returns the primary's id, the replicas in sync out of all, and their highest lag in batches.
func (s *shardView) describeReplication() []string {
	if !s.up {
		return []string{"-", "-", "-"}
	}
	replication := &s.stats.Replication
	var inSyncCount int
	var maxLag uint64
	for _, replica := range replication.Replicas {
		if maxLag = max(maxLag, replica.LagBatches); replica.InSync {
			inSyncCount++
		}
	}
	return []string{admin.EscapeText(replication.Node), fmt.Sprintf("%d/%d", inSyncCount, len(replication.Replicas)), humanize.Comma(int64(maxLag))}
}
