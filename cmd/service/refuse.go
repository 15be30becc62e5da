package service

import (
	"context"
	"io"
	"sync"
	"time"
)

// RefuseAfter answers each connection to an inherited socket with reply and closes it, from timeout
// until stop is called. Such a socket listens without this process, so its clients would otherwise hang.
func (p Port) RefuseAfter(timeout time.Duration, reply string) (stop func()) {
	const retryDelay = 20 * time.Millisecond
	if p.inherited == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var task sync.WaitGroup
	task.Go(func() {
		for delay := timeout; ; delay = retryDelay {
			select {
			case <-ctx.Done():
				return
			case <-time.After(delay):
			}
			for conn, err := p.inherited.Accept(); err == nil; conn, err = p.inherited.Accept() {
				_, _ = io.WriteString(conn, reply)
				_ = conn.Close()
			}
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		_ = p.inherited.SetDeadline(time.Now()) // ends Accept
		task.Wait()
		_ = p.inherited.SetDeadline(time.Time{})
	})
}
