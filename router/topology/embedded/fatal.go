package embedded

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"go.uber.org/zap/zapcore"
)

// A fatalHook runs when etcd has logged an error that it cannot continue from.
type fatalHook struct{ hasStarted atomic.Bool }

// OnWrite panics during the start, so that open can tell damage by the cause. A full disk,
// or any error later, ends the process: etcd has logged it, and a stack trace would add nothing.
func (h *fatalHook) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	err := errors.New(entry.Message)
	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			err = fmt.Errorf("%w: %w", err, cause)
		}
	}
	if h.hasStarted.Load() || isDiskFull(err) {
		os.Exit(1)
	}
	panic(err)
}
