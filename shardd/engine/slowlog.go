package engine

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	handler "sluice/shardd/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// The slow log has Redis's default settings.
const (
	slowEntries    = link.SlowlogLength
	slowArgs       = 32
	slowArgLength  = 128
	slowDefaultGet = 10
)

type slowlog struct {
	access  *accessControl
	entries []slowEntry // newest first
	nextID  int64
}

type slowEntry struct {
	id     int64
	at     time.Time
	took   time.Duration
	args   []string
	client uint64
	tenant string
}

func (l *slowlog) add(at time.Time, took time.Duration, args [][]byte, client uint64) {
	entry := slowEntry{id: l.nextID, at: at, took: took, client: client, tenant: l.access.getUser().Tenant}
	l.nextID++
	for i, arg := range args {
		if i == slowArgs-1 && len(args) > slowArgs {
			entry.args = append(entry.args, fmt.Sprintf("... (%d more arguments)", len(args)-i))
			break
		}
		text := string(arg[:min(len(arg), slowArgLength)])
		if len(arg) > slowArgLength {
			text += fmt.Sprintf("... (%d more bytes)", len(arg)-slowArgLength)
		}
		entry.args = append(entry.args, text)
	}
	l.entries = slices.Insert(l.entries[:min(len(l.entries), slowEntries-1)], 0, entry)
}

func (l *slowlog) isVisible(entry slowEntry) bool {
	return l.access.getUser().CanSeeTenant(entry.tenant)
}

func (l *slowlog) listVisible() []slowEntry {
	return slices.DeleteFunc(slices.Clone(l.entries), func(entry slowEntry) bool { return !l.isVisible(entry) })
}

func (l *slowlog) get(c *handler.Context) error {
	count := int64(slowDefaultGet)
	if len(c.Args) > 3 {
		return resp.SubcommandError(c.Args)
	}
	if len(c.Args) == 3 {
		var ok bool
		if count, ok = resp.ParseInt(c.Args[2]); !ok || count < -1 {
			return resp.ErrSlowlogCount
		}
	}
	entries := l.listVisible()
	if count >= 0 {
		entries = entries[:min(count, int64(len(entries)))]
	}
	c.Array(len(entries))
	for _, entry := range entries {
		c.Array(6)
		c.Int(entry.id)
		c.Int(entry.at.Unix())
		c.Int(entry.took.Microseconds())
		c.Buf = resp.AppendCommand(c.Buf, entry.args...)
		c.BulkString(strconv.FormatUint(entry.client, 10)) // only the proxy knows its address and name
		c.BulkString("")
	}
	return nil
}

func (l *slowlog) len(c *handler.Context) error {
	c.Len(len(l.listVisible()))
	return nil
}

func (l *slowlog) reset(c *handler.Context) error {
	l.entries = slices.DeleteFunc(l.entries, l.isVisible)
	c.OK()
	return nil
}
