// Package service gives a server what a long-running process needs around it: its
// socket, and its word to systemd. It says "ready" only once the server serves,
// and feeds the watchdog only while the server's event loops answer.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/signal"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/coreos/go-systemd/v22/daemon"

	"sluice/cmd/options"
)

// A Server is a proxy or a shard.
type Server interface {
	Run(ctx context.Context) error
	Ready() <-chan struct{}
	Ping(ctx context.Context) error
}

// Run runs a server until ctx ends, and reports it once it is ready.
func Run(ctx context.Context, server Server, banner string, log *slog.Logger) error {
	// Near the limit the collector works harder, rather than the kernel killing the process.
	if _, err := memlimit.Set(memlimit.WithProvider(options.AvailableMemory)); err != nil {
		log.Warn("cannot tell how much memory there is; set GOMEMLIMIT", "cause", err)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-server.Ready():
			Report(running, banner, server.Ping, log)
		case <-running.Done():
		}
	}()
	return Outcome(ctx, server.Run(ctx))
}

// Outcome drops an error that only says that the process was asked to stop.
func Outcome(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

// Report prints the banner and tells systemd that the process is ready. Until ctx
// ends it then feeds systemd's watchdog, in the background, whenever ping succeeds.
func Report(ctx context.Context, banner string, ping func(context.Context) error, log *slog.Logger) {
	signal.Ignore(syscall.SIGPIPE) // whoever read the banner may leave
	fmt.Println(banner)
	notify(daemon.SdNotifyReady, log)
	context.AfterFunc(ctx, func() { notify(daemon.SdNotifyStopping, log) })
	if limit, err := daemon.SdWatchdogEnabled(false); err != nil {
		log.Warn("cannot feed systemd's watchdog", "cause", err)
	} else if limit > 0 {
		go feedWatchdog(ctx, limit, ping, log)
	}
}

func notify(state string, log *slog.Logger) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn("cannot notify systemd", "cause", err)
	}
}

func feedWatchdog(ctx context.Context, limit time.Duration, ping func(context.Context) error, log *slog.Logger) {
	for feed := time.Tick(limit / 4); ; {
		select {
		case <-ctx.Done():
			return
		case <-feed:
		}
		pingCtx, cancel := context.WithTimeout(ctx, limit/2)
		if err := ping(pingCtx); err == nil {
			notify(daemon.SdNotifyWatchdog, log)
		} else if ctx.Err() == nil {
			log.Warn("the health check failed; if that lasts, systemd restarts this process", "cause", err)
		}
		cancel()
	}
}
