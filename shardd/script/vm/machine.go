// Package vm is a register-based interpreter for Lua 5.1. It is deterministic:
// it reads no clock and starts no goroutine, and it enforces its limits by
// counting work and allocated bytes. No object that a run creates outlives Reset,
// unless it is reachable from a Heap.
package vm

import (
	"errors"
	"fmt"
)

const (
	// One unit of work is one simple instruction, about 2.5 ns.
	pollInterval  = 400_000
	workPerSecond = 1000 * pollInterval
	bytesPerWork  = 16 // of copying or comparing
)

// ErrMemoryLimit is the cause with which a run stops when it exceeds Config.MaxMemory.
var ErrMemoryLimit = errors.New("script exceeded the memory limit")

// Config has the limits of each run.
type Config struct {
	MaxMemory int          // reachable bytes
	Poll      func() error // called after about each millisecond of work; an error stops the run
}

// A Machine is one Lua state. It is for one goroutine at a time.
type Machine struct {
	budget int // work until the next poll
	memory

	Globals         *Table
	StringMetatable *Table

	config       Config
	main         *Thread
	current      *Thread
	heap         *Heap // of this run, or nil
	nesting      int   // of calls through Go
	finishedWork int   // of this run, up to the last poll
	lastID       uint32
	permanentIDs uint32 // the ids up to here belong to objects that were created outside of runs
	nodeBuffer   [retainedNodes]node
	pools
	stringStorage
}

// New returns a machine with no globals.
func New(config Config) *Machine {
	m := &Machine{config: config}
	m.main = &Thread{Machine: m, status: Running}
	m.current = m.main
	m.disableLimits()
	m.Globals = m.NewTable(0, 64)
	return m
}

func (m *Machine) newID() uint32 {
	m.lastID++
	return m.lastID
}

// A Failure is the outcome of a run that did not return.
type Failure struct {
	Value Value // the Lua error, if Cause is nil
	Cause error // the error of Config.Poll, ErrMemoryLimit, or a fault of the interpreter

	Source string // of the function that failed; empty if none was running
	Line   int
}

// A stop is the panic that ends a run. No pcall catches it.
type stop struct{ cause error }

// Run calls body on the main thread, within the limits. The caller must call Reset
// when it no longer needs the values of the run. body may use the objects of heap, which may be nil.
// After a Failure with a Cause, a heap that IsModified may be inconsistent.
func (m *Machine) Run(heap *Heap, body func(*Thread)) (failure *Failure) {
	m.budget, m.finishedWork, m.permanentIDs = pollInterval, 0, m.lastID
	m.begin(m.config.MaxMemory)
	if m.isPooling = true; heap != nil {
		m.enterHeap(heap)
	}
	defer func() {
		if cause := recover(); cause != nil {
			failure = m.describePanic(cause)
		}
		m.disableLimits()
	}()
	body(m.main)
	return nil
}

func (m *Machine) disableLimits() {
	const unlimited = 1 << 62
	m.budget, m.threshold, m.isPooling = unlimited, unlimited, false
}

func (m *Machine) describePanic(cause any) *Failure {
	clear(m.nodeBuffer[:]) // the panic may have interrupted a resize
	failure := &Failure{}
	switch cause := cause.(type) {
	case *Error:
		failure.Value = cause.Value
		failure.Source, failure.Line = m.current.locateError()
		return failure
	case stop:
		failure.Cause = cause.cause
	default:
		failure.Cause = fmt.Errorf("a fault in the interpreter (%v)", cause)
	}
	failure.Source, failure.Line = m.current.locateLuaFunction()
	return failure
}

// Reset releases the objects of the last run, whose memory the next run reuses.
func (m *Machine) Reset() {
	if m.heap != nil {
		m.leaveHeap()
	}
	m.main.reset()
	m.current, m.nesting, m.lastID = m.main, 0, m.permanentIDs
	m.pools.reset()
	m.stringStorage.reset()
}

// AddWork counts the equivalent of n instructions, and polls when that is due.
// Go code calls it in each loop whose length a script controls.
func (m *Machine) AddWork(n int) {
	if m.budget -= n; m.budget < 0 {
		m.poll()
	}
}

// AddCopyWork counts the work of copying, comparing or searching byteCount bytes.
func (m *Machine) AddCopyWork(byteCount int) { m.AddWork(byteCount / bytesPerWork) }

// ExhaustBudget makes the next counted work poll.
func (m *Machine) ExhaustBudget() { m.budget = min(m.budget, 0) }

func (m *Machine) poll() {
	m.finishedWork += pollInterval - m.budget
	m.budget = pollInterval
	if err := m.config.Poll(); err != nil {
		panic(stop{err})
	}
}

// GetClock returns the counted work of the run, in nominal seconds.
func (m *Machine) GetClock() float64 {
	return float64(m.finishedWork+pollInterval-m.budget) / workPerSecond
}
