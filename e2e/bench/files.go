package main

import (
	"path/filepath"
	"strconv"
	"time"

	"sluice/e2e/harness"
)

// measureFiles times `sluice import` until its data is synced, beside a Redis that starts on the same
// file, and `sluice export` beside SAVE. The subcommands run on the load's core.
func measureFiles(b *bench) {
	for _, c := range []struct {
		name     string
		database string
		keyCount int
		command  func(int) []string
	}{
		{"5M strings into database 3", "3", 5 * million, setString},
		{"5M strings into database 0", "0", 5 * million, setString},
		{"5M keys, a fifth of them job hashes", "3", 5 * million, setStringOrJob},
	} {
		names := []string{c.name + ": import, ms", c.name + ": export, ms"}
		if !b.wants(names...) {
			continue
		}
		b.scope(func() {
			directory := harness.TempDir(b)
			b.scope(func() {
				var server *harness.Server
				b.onStackCore(func() { server = harness.Redis(b, "--dir", directory) })
				source := b.dial(&stack{addr: server.Addr})
				source.fill(c.keyCount, c.command)
				source.do("SAVE")
			})
			b.compare(b.available(sluice, redis), func(kind *stack) []float64 {
				if kind.program != "" {
					return b.measureRedisFile(directory)
				}
				cluster, output := b.start(kind, true).cluster, filepath.Join(harness.TempDir(b), "export.rdb")
				return []float64{
					measureMillis(func() {
						cluster.MustRun("import", "--from", filepath.Join(directory, "dump.rdb"), "--map", "0:"+c.database)
					}),
					measureMillis(func() { cluster.MustRun("export", "--to", output) }),
				}
			}, names...)
		})
	}
}

func setStringOrJob(i int) []string {
	if i%5 != 0 {
		return append(setString(i), "EX", "100000")
	}
	return []string{"HSET", "bull:mail:" + strconv.Itoa(i), "name", "send", "data", filler[i%10_000*jobSize:][:jobSize], "timestamp", strconv.Itoa(1_800_000_000_000 + i), "delay", "0"}
}

func (b *bench) measureRedisFile(directory string) []float64 {
	var c *harness.Client
	var began time.Time
	b.onStackCore(func() {
		began = time.Now()
		c = harness.Redis(b, "--dir", directory).Dial()
	})
	for c.Do("DBSIZE").IsError() {
		time.Sleep(5 * time.Millisecond)
	}
	return []float64{millis(time.Since(began)), measureMillis(func() { c.Expect("+OK", "SAVE") })}
}

func measureMillis(work func()) float64 {
	began := time.Now()
	work()
	return millis(time.Since(began))
}
