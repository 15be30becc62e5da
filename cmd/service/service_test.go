package service

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

func TestWatchdogIsFedOnlyWhileHealthy(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "notify")
	systemd, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", socket)

	const failures = 5
	var pings atomic.Int32
	go feedWatchdog(t.Context(), 20*time.Millisecond, func(context.Context) error {
		if pings.Add(1) <= failures {
			return errors.New("stuck")
		}
		return nil
	}, slog.New(slog.DiscardHandler))

	message := make([]byte, 64)
	n, _, err := systemd.ReadFrom(message)
	if got := string(message[:n]); got != "WATCHDOG=1" || pings.Load() <= failures {
		t.Errorf("got %q (%v) after %d pings", got, err, pings.Load())
	}
}
