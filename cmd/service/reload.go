package service

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// A ReloadSignal receives SIGHUP.
type ReloadSignal chan os.Signal

// CatchReloadSignal keeps SIGHUP from ending the process. Call it before the
// secrets are first read, so that no later change of their files is missed.
func CatchReloadSignal() ReloadSignal {
	signals := make(ReloadSignal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}

// Handle calls reload for each signal, in the background, and logs the outcome.
func (s ReloadSignal) Handle(reload func() error, log *slog.Logger) {
	go func() {
		for range s {
			if err := reload(); err != nil {
				log.Error("cannot reload the password and certificates; the previous ones stay in use", "cause", err)
			} else {
				log.Info("reloaded the password and certificates")
			}
		}
	}()
}
