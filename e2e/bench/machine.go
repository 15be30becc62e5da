package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	loadCore  = 0
	stackCore = 1
)

// moveTo pins this process, and so the programs that it starts from now on.
func (b *bench) moveTo(core int) {
	if !b.pinned {
		return
	}
	runtime.GOMAXPROCS(1)
	var set unix.CPUSet
	set.Set(core)
	threads, err := os.ReadDir("/proc/self/task")
	b.must(err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		b.must(unix.SchedSetaffinity(id, &set))
	}
}

// onStackCore runs a function that starts servers.
func (b *bench) onStackCore(start func()) {
	b.moveTo(stackCore)
	defer b.moveTo(loadCore)
	start()
}

// sumFiles adds up the number in one column of each process's files in /proc.
// Threads may end while they are read, and are then left out.
func sumFiles(pids []int, pattern string, column int) (sum float64) {
	for _, pid := range pids {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, pattern))
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			if fields := strings.Fields(string(text)); column < len(fields) {
				n, _ := strconv.ParseFloat(fields[column], 64)
				sum += n
			}
		}
	}
	return sum
}

// cpuTime returns the processor time that processes have used.
func cpuTime(pids ...int) (sum time.Duration) {
	for _, pid := range pids {
		var used unix.Timespec
		_ = unix.ClockGettime(int32(^pid<<3|2), &used) // the clock that clock_getcpuclockid names
		sum += time.Duration(used.Nano())
	}
	return sum
}

// resident returns the bytes of memory that processes hold.
func resident(pids ...int) float64 { return sumFiles(pids, "statm", 1) * float64(os.Getpagesize()) }

func openFiles(pids ...int) (n float64) {
	for _, pid := range pids {
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		n += float64(len(files))
	}
	return n
}
