package live

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// A source sends single commands to the Redis being imported, and reconnects after a failure.
// One goroutine uses it. A cancelled import does not close it, since it may have to undo a fence.
type source struct {
	*Endpoint
	conn *connection
}

// call must get a command that is safe to run twice, since it repeats one that finds the connection closed.
func (s *source) call(ctx context.Context, args ...string) (value reply, err error) {
	for {
		isNew := s.conn == nil
		if isNew {
			if s.conn, err = s.dial(context.WithoutCancel(ctx)); err != nil {
				return value, err
			}
		}
		conn := s.conn
		unregister := context.AfterFunc(ctx, conn.close)
		value, err = conn.call(args...)
		if unregister(); err == nil || isErrorReply(err) {
			return value, err
		}
		if s.close(); isNew || ctx.Err() != nil {
			return value, fmt.Errorf("no reply to %s from the source at %s: %w", args[0], s, err)
		}
	}
}

func (s *source) close() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

// serverInfo holds the fields of INFO.
type serverInfo map[string]string

func (s *source) getInfo(ctx context.Context, section string) (serverInfo, error) {
	value, err := s.call(ctx, "INFO", section)
	info := serverInfo{}
	for line := range strings.Lines(string(value.text)) {
		if name, text, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[name] = text
		}
	}
	return info, err
}

// getSetting returns "" if the source does not tell, as hosted servers do not.
func (s *source) getSetting(ctx context.Context, name string) string {
	if value, _ := s.call(ctx, "CONFIG", "GET", name); len(value.elements) == 2 {
		return string(value.elements[1].text)
	}
	return ""
}

// getOutputBufferLimit returns the lower of the source's limits for a replica's output buffer, or 0 for none.
func (s *source) getOutputBufferLimit(ctx context.Context) (limit int64) {
	for fields := strings.Fields(s.getSetting(ctx, "client-output-buffer-limit")); len(fields) >= 4; fields = fields[4:] {
		for _, field := range fields[1:3] {
			size, _ := strconv.ParseInt(field, 10, 64)
			if (fields[0] == "slave" || fields[0] == "replica") && size > 0 && (limit == 0 || size < limit) {
				limit = size
			}
		}
	}
	return limit
}

func (i serverInfo) getNumber(name string) int64 {
	number, _ := strconv.ParseInt(i[name], 10, 64)
	return number
}

func (i serverInfo) getOffset() int64 { return i.getNumber("master_repl_offset") }

func (i serverInfo) isPrimary() bool { return i["role"] == "master" }

// getMajorVersion takes "redis_version" or "valkey_version", and returns 0 if the field is missing.
func (i serverInfo) getMajorVersion(name string) int {
	major, _, _ := strings.Cut(i[name], ".")
	number, _ := strconv.Atoi(major)
	return number
}

// hasAbsoluteExpiry reports whether the server has PEXPIRETIME, and replicates expiries as absolute times.
func (i serverInfo) hasAbsoluteExpiry() bool { return i.getMajorVersion("redis_version") >= 7 }

// getKeyCounts returns the number of keys in each database that has any.
func (i serverInfo) getKeyCounts() map[int]int64 {
	counts := map[int]int64{}
	for name, text := range i {
		var db int
		var count int64
		if _, err := fmt.Sscanf(name+":"+text, "db%d:keys=%d", &db, &count); err == nil {
			counts[db] = count
		}
	}
	return counts
}
