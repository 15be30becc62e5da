package simulation

import (
	"log/slog"
	"slices"
	"strings"
)

// expectedLogErrors are the errors that faults alone can cause. Any other, such as a recovered panic, is a violation.
var expectedLogErrors = []string{"a snapshot failed", "cannot store the primary's snapshot", "giving up a command that keeps crashing its shard"}

// newLogger returns a process's logger, which writes to the trace.
func (s *scenario) newLogger(source string) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.LevelError, ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attribute
	}}
	if s.world.Tracing() {
		options.Level = slog.LevelInfo
	}
	return slog.New(slog.NewTextHandler(logWriter{s, source}, options))
}

type logWriter struct {
	scenario *scenario
	source   string
}

func (l logWriter) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	l.scenario.world.Tracef(l.source, "log: %s", text)
	if strings.HasPrefix(text, "level=ERROR") && !slices.ContainsFunc(expectedLogErrors, func(e string) bool { return strings.Contains(text, e) }) {
		l.scenario.failf("error logged", "%s: %s", l.source, text)
	}
	return len(line), nil
}
