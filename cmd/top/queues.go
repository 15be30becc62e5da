package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"

	"sluice/cmd/admin"
)

const (
	narrowestName = 16
	widestName    = 60
	// fitNames is the width of a table that shortens no name.
	fitNames = math.MaxInt32
)

// A queueColumn shows one figure of a queue.
type queueColumn struct {
	column
	format func(*admin.Queue) string
}

func makeCountColumn(name string, width int, getCount func(*admin.Queue) int) queueColumn {
	return queueColumn{column{name, width}, func(q *admin.Queue) string { return humanize.Comma(int64(getCount(q))) }}
}

var (
	databaseColumn = queueColumn{column{"DB", 2}, func(q *admin.Queue) string { return strconv.Itoa(q.Database) }}
	shardColumn    = queueColumn{column{"SHARD", 5}, func(q *admin.Queue) string { return admin.EscapeText(q.ShardID) }}
	kindColumn     = queueColumn{column{"KIND", -7}, func(q *admin.Queue) string { return admin.EscapeText(cmp.Or(q.Library, q.Type, "-")) }}

	backlogColumns = []queueColumn{
		makeCountColumn("DEPTH", 7, (*admin.Queue).GetDepth),
		{column{"OLDEST", 6}, formatOldestAge},
		{column{"IN/S", 5}, func(q *admin.Queue) string { return formatRate(q.PushRate) }},
		{column{"OUT/S", 5}, func(q *admin.Queue) string { return formatRate(q.PopRate) }},
		makeCountColumn("CONSUMERS", 0, func(q *admin.Queue) int { return q.Consumers }),
	}
	stateColumns = []queueColumn{
		makeCountColumn("ACTIVE", 0, func(q *admin.Queue) int { return q.Active }),
		makeCountColumn("OVERDUE", 0, func(q *admin.Queue) int { return q.Overdue }),
		makeCountColumn("SCHEDULED", 0, func(q *admin.Queue) int { return q.Scheduled }),
		makeCountColumn("RETRYING", 0, func(q *admin.Queue) int { return q.Retrying }),
		makeCountColumn("DEAD", 5, func(q *admin.Queue) int { return q.Dead }),
	}
	rareStateColumns = []queueColumn{
		makeCountColumn("DEFERRED", 0, func(q *admin.Queue) int { return q.Deferred }),
		makeCountColumn("COMPLETED", 0, func(q *admin.Queue) int { return q.Completed }),
	}
)

func formatRate(perSecond float64) string {
	if perSecond > 0 && perSecond < 9.95 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return humanize.Comma(int64(perSecond + 0.5))
}

func formatOldestAge(q *admin.Queue) string {
	switch seconds := int64(q.OldestAge / time.Second); {
	case q.GetDepth() == 0:
		return "-"
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", seconds/86400, seconds/3600%24)
	}
}

// formatQueueName shortens the key, and not the group or the note that follow it.
func formatQueueName(q *admin.Queue, width int) string {
	var suffix string
	if q.GroupName != "" {
		suffix = " [" + shorten(q.GroupName, width/2-3) + "]"
	} else if q.IsPaused {
		suffix = " (paused)"
	}
	return shorten(cmp.Or(q.Name, `""`), width-uniseg.StringWidth(suffix)) + suffix
}

// makeQueueTable gives the names what the columns leave of width, within limits.
func makeQueueTable(title string, queues []admin.Queue, figures []queueColumn, width int) table {
	columns, rows, isFixed := []column{{title, -1}}, make([][]string, len(queues)), width != fitNames
	for i := range queues {
		rows[i] = []string{""}
		for _, figure := range figures {
			rows[i] = append(rows[i], figure.format(&queues[i]))
		}
	}
	for i, figure := range figures {
		columnWidth := max(figure.width, -figure.width, len(figure.name))
		for _, row := range rows {
			columnWidth = max(columnWidth, uniseg.StringWidth(row[1+i]))
		}
		columns, width = append(columns, figure.column), width-columnWidth-len(columnGap)
	}
	if isFixed {
		width = min(max(width, narrowestName), widestName)
		columns[0].width = -width
	}
	for i := range queues {
		rows[i][0] = formatQueueName(&queues[i], width)
	}
	return newTable(columns, rows)
}

// isNonzero reports whether any of some counts is above 0 in any of the queues.
func isNonzero(queues []admin.Queue, counts ...queueColumn) bool {
	return slices.ContainsFunc(queues, func(q admin.Queue) bool {
		return slices.ContainsFunc(counts, func(c queueColumn) bool { return c.format(&q) != "0" })
	})
}

// makeQueuePanels returns the backlogs, and the queues that have jobs in other states.
func makeQueuePanels(queues []admin.Queue, width int) (backlogs, states table) {
	const wideTerminal = 100
	first := []queueColumn{databaseColumn}
	if width >= wideTerminal {
		first = append(first, shardColumn, kindColumn)
	}
	withStates := slices.DeleteFunc(slices.Clone(queues), func(q admin.Queue) bool { return !isNonzero([]admin.Queue{q}, stateColumns...) })
	return makeQueueTable("QUEUE", queues, slices.Concat(first, backlogColumns), width),
		makeQueueTable("JOBS BY STATE", withStates, slices.Concat(first, stateColumns), width)
}

// FormatQueues returns one table, which has a column for each state that any job is in.
func FormatQueues(list *admin.QueueList) string {
	if len(list.Queues) == 0 {
		return "No queues.\n"
	}
	figures := slices.Concat([]queueColumn{databaseColumn, shardColumn, kindColumn}, backlogColumns)
	for _, state := range slices.Concat(stateColumns, rareStateColumns) {
		if isNonzero(list.Queues, state) {
			figures = append(figures, state)
		}
	}
	t := makeQueueTable("QUEUE", list.Queues, figures, fitNames)
	if list.IsTruncated {
		t.rows = append(t.rows, fmt.Sprintf("These are the deepest %d. For others, raise --limit or give --match.", len(list.Queues)))
	}
	return t.head + "\n" + strings.Join(t.rows, "\n") + "\n"
}
