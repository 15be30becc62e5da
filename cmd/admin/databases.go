package admin

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
)

// rateInterval is the time between the two samples that give a rate.
const rateInterval = 500 * time.Millisecond

// Databases is the output of `sluice db`.
type Databases struct {
	Databases []DatabaseStatus `json:"databases"`
	Errors    []string         `json:"errors"` // of the shards that are left out
}

// DatabaseStatus describes one database.
type DatabaseStatus struct {
	Database int      `json:"db"`
	Shards   []string `json:"shards"`
	slot.Limits
	link.DatabaseStats
	CommandsPerSecond int64 `json:"commands_per_second"`
}

// ListDatabases describes the databases that have keys or limits, or have run a command since their shard started.
// If selected names any, it describes just those.
func (c *Cluster) ListDatabases(ctx context.Context, selected ...int) (*Databases, error) {
	m, err := c.servingMap(ctx)
	if err != nil {
		return nil, err
	}
	earlier := AskAll(ctx, m.Shards, c.Shards.Stats)
	if err := sleep(ctx, rateInterval); err != nil {
		return nil, err
	}
	report := &Databases{Databases: make([]DatabaseStatus, slot.DatabaseCount), Errors: []string{}}
	for db := range report.Databases {
		report.Databases[db] = DatabaseStatus{Database: db, Limits: m.Settings.GetLimits(db), Shards: []string{}}
	}
	for i, answer := range AskAll(ctx, m.Shards, c.Shards.Stats) {
		if answer.Err != nil {
			report.Errors = append(report.Errors, answer.Err.Error())
		}
		for _, db := range listShardDatabases(&m.Shards[i]) {
			report.Databases[db].addShard(m.Shards[i].ID, &earlier[i], &answer)
		}
	}
	report.Databases = slices.DeleteFunc(report.Databases, func(s DatabaseStatus) bool {
		if len(selected) > 0 {
			return !slices.Contains(selected, s.Database)
		}
		return s.Keys == 0 && s.Commands == 0 && s.Limits == slot.Limits{}
	})
	return report, nil
}

func listShardDatabases(shard *slot.Shard) (databases []int) {
	for id := range shard.Slots.All() {
		databases = append(databases, id.Database())
	}
	return slices.Compact(databases)
}

func (s *DatabaseStatus) addShard(id string, earlier, later *Answer[link.ShardStats]) {
	if s.Shards = append(s.Shards, id); later.Err != nil {
		return
	}
	stats := later.Value.Databases[s.Database]
	s.Add(stats)
	if elapsed := later.Value.Uptime - earlier.Value.Uptime; earlier.Err == nil && elapsed > 0 {
		commandCount := max(0, stats.Commands-earlier.Value.Databases[s.Database].Commands)
		s.CommandsPerSecond += int64(math.Round(float64(commandCount) / elapsed.Seconds()))
	}
}

// WriteText writes the databases for people.
func (d *Databases) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "DB\tSHARD\tKEYS\tMEMORY\tQUOTA\tEVICTION\tCOMMANDS/S\tEVICTED\tREFUSED")
	for _, s := range d.Databases {
		quota := "-"
		if s.MaxMemory != 0 {
			quota = size(s.MaxMemory)
		}
		fmt.Fprintf(table, "%d\t%s\t%d\t%s\t%s\t%s\t%d\t%d\t%d\n", s.Database, list(s.Shards, strings.Clone), s.Keys, size(s.Memory),
			quota, s.Eviction, s.CommandsPerSecond, s.Evicted, s.Refused)
	}
	for _, message := range d.Errors {
		fmt.Fprintf(table, "\nLeft out: %s.\n", message)
	}
	return table.Flush()
}

// SetLimits changes a database's limits, and returns once the shards that are running have applied them.
func (c *Cluster) SetLimits(ctx context.Context, db int, change func(*slot.Limits)) error {
	if _, err := c.servingMap(ctx); err != nil {
		return err
	}
	if err := c.update(ctx, func(m *slot.Map) error { return m.ChangeLimits(db, change) }); err != nil {
		return err
	}
	m, err := c.servingMap(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	isBehind := func(answer Answer[link.ShardStats]) bool {
		return answer.Err == nil && CheckServing(&answer.Value) == nil && answer.Value.Epoch < m.Settings.Epoch
	}
	for pace := (pacer{}); slices.ContainsFunc(AskAll(ctx, m.Shards, c.Shards.Stats), isBehind); {
		if pace.wait(ctx) != nil {
			return fmt.Errorf("the limits of database %d are stored, but a shard has not read them within %v: check its connection to etcd", db, operationTimeout)
		}
	}
	return nil
}

// ParseDatabase reads the number of a database, which may be 0.
func ParseDatabase(typed string) (int, error) {
	db, err := strconv.Atoi(strings.TrimSpace(typed))
	if err != nil || db < 0 || db >= slot.DatabaseCount {
		return 0, fmt.Errorf("%q is not a database from 0 to %d", typed, slot.DatabaseCount-1)
	}
	return db, nil
}
