// Package command holds one handler for each command on keys. Clients,
// transactions, scripts, woken waiters and the journal's replay all run the same
// handlers. What a handler writes depends only on the data, its arguments and
// Context.Now, or else it says through journalAs what it did.
package command

import (
	"math/rand/v2"
	"time"

	"sluice/router/command"
	"sluice/shardd/queues"
	"sluice/shardd/rdb"
	"sluice/shardd/store"
	"sluice/shardd/store/value"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A Handler runs one command, whose number of arguments has been checked. It
// writes a reply or returns a wire.Error, which replaces whatever it wrote.
// It keeps no reference to the arguments.
type Handler func(c *Context) error

var handlers = map[string]Handler{}

// register adds handlers, by their names in the command table.
func register(more map[string]Handler) {
	for name, h := range more {
		handlers[name] = h
	}
}

// Find returns the handler for a row of the command table, or nil.
func Find(name string) Handler { return handlers[name] }

// A Context is one command's view of the shard.
type Context struct {
	resp.Writer // takes the reply

	Args     [][]byte // the command's name first
	Keyspace *store.Keyspace
	Slot     *store.Slot // holds all of the command's keys
	Now      int64       // Unix milliseconds; stands still during a transaction or script
	Rand     *rand.Rand
	MayBlock bool // false in a transaction or script, and in replay
	InScript bool
	Woken    bool // the command was parked, here or before a move or restart, and is being tried again

	// CanReadAnyKey reports whether the command's user may read keys that it does not name. If it is nil, all may.
	CanReadAnyKey func(args [][]byte) bool
	// GetHomeDatabase returns the database that the command's user means by 0. If it is nil, that is 0.
	GetHomeDatabase func() int
	// AdmitGrowth returns an error if the database has no room for a result of size more bytes. If it is nil, all fit.
	AdmitGrowth func(size int) error

	Hits, Misses int64 // of reads

	Queues   *queues.Monitor // may be nil
	Consumer queues.Client   // who has sent the command

	// OnEvent is called for each keyspace event of a class in EventClasses. The key is valid until it returns.
	EventClasses command.EventClasses
	OnEvent      func(class command.EventClasses, event string, key []byte)

	Outcome

	resolved   []byte     // the buffer of Wait.Resolved
	geoMatches []geoMatch // the buffer of GEOSEARCH
	payloads   rdb.PayloadCodec
	indexes    []int // the buffer of LREM
}

// An Outcome is what a handler did besides replying.
type Outcome struct {
	Dirty   bool     // the command has to be journaled
	Effect  []byte   // if not empty, the command or the binary effect to journal in its place
	Touched [][]byte // keys whose watchers trip
	Ready   [][]byte // keys whose waiters should be tried

	Popped  link.Source   // how to requeue what a blocking pop took,
	Expires int64         // and the expiry that its key had
	Arrival value.Arrival // of the oldest element that it took

	Blocked bool
	Wait    Wait
}

// A Wait says what a blocked command waits for.
type Wait struct {
	Kind     value.Kind
	Keys     [][]byte
	Grouped  bool // it reads for a consumer group:
	Group    []byte
	Timeout  time.Duration // 0 is for ever
	Resolved []byte        // if not empty, the command to try in its place
}

// Reset prepares the outcome for the next command, keeping its buffers.
func (o *Outcome) Reset() {
	o.Dirty, o.Blocked, o.Popped, o.Expires = false, false, 0, 0
	o.Effect, o.Touched, o.Ready = o.Effect[:0], o.Touched[:0], o.Ready[:0]
}

// changed must follow every change to a key. It deletes a collection that
// became empty, so the caller must be done with the value.
func (c *Context) changed(key []byte) {
	c.changedQuietly(key)
	c.Touched = append(c.Touched, key)
	c.wake(key)
}

// changedQuietly is changed for what WATCH and waiters do not see, such as XACK.
func (c *Context) changedQuietly(key []byte) {
	if c.Slot.Changed(key) {
		c.notify(genericEvent, "del", key)
	}
	c.Dirty = true
}

// storeResult ends a STORE form: it replaces a key by the result, and replies with its size.
func (c *Context) storeResult(key []byte, result value.Value, class command.EventClasses, event string) error {
	if err := c.admitResult(key, result.Size()); err != nil {
		result.Release()
		return err
	}
	if c.Len(result.Len()); result.Len() == 0 {
		result.Release()
		if c.deleteKey(key) {
			c.journalAs("DEL", key, 0, nil)
		}
		return nil
	}
	store.InitArrivals(result, c.Now)
	c.journalStore(key, result)
	c.Slot.SetValue(key, result, 0)
	c.notify(class, event, key)
	c.replaced(key)
	return nil
}

// wake has the key's waiters tried once the command has ended.
func (c *Context) wake(key []byte) { c.Ready = append(c.Ready, key) }

// journalAs records the effect of a command that depends on chance, as another
// command on a key. Its n further arguments come encoded, as a reply has them.
func (c *Context) journalAs(name string, key []byte, n int, encoded []byte) {
	w := resp.Writer{Buf: c.Effect[:0]}
	w.Array(2 + n)
	w.BulkString(name)
	w.Bulk(key)
	w.Raw(encoded)
	c.Effect = w.Buf
}

// block parks the command, which must have written no reply. It is run again
// whenever one of the keys may have data for it.
func (c *Context) block(w Wait) error {
	c.Blocked, c.Wait = true, w
	return nil
}

// find returns a key for reading, and counts the hit or miss.
func (c *Context) find(key []byte) (item store.Item, ok bool) {
	item, ok = c.Slot.Get(key)
	c.countRead(key, ok)
	return item, ok
}

func (c *Context) countRead(key []byte, hit bool) {
	if c.countReadQuietly(hit); !hit {
		c.notify(command.KeyMissEvents, "keymiss", key)
	}
}

// countReadQuietly is countRead for OBJECT, whose misses are no events in Redis.
func (c *Context) countReadQuietly(hit bool) {
	if hit {
		c.Hits++
	} else {
		c.Misses++
	}
}

// read returns the collection at a key, or nil if there is no key.
func read[T value.Value](c *Context, key []byte) (T, error) {
	item, ok := c.find(key)
	return as[T](item.Value, ok)
}

// edit is read for a caller that may change the collection.
func edit[T value.Value](c *Context, key []byte) (T, error) {
	item, ok := c.Slot.Edit(key)
	return as[T](item.Value, ok)
}

// editAsRead is edit for a command that Redis counts as a hit or a miss.
func editAsRead[T value.Value](c *Context, key []byte) (T, error) {
	item, ok := c.Slot.Edit(key)
	c.countRead(key, ok)
	return as[T](item.Value, ok)
}

// editOrCreate is edit, but stores an empty collection if there is no key.
// The caller must go on to call changed.
func editOrCreate[T value.Value](c *Context, key []byte, create func() T) (T, error) {
	item, ok := c.Slot.Edit(key)
	if ok {
		return as[T](item.Value, ok)
	}
	v := create()
	c.Slot.SetValue(key, v, 0)
	return v, nil
}

func as[T value.Value](held value.Value, found bool) (T, error) {
	v, ok := held.(T)
	if found && !ok {
		return v, ErrWrongType
	}
	return v, nil
}

// warm is called before the key at args[i] is used, where every step'th argument is one.
// Now and then it brings the next keys into the cache together.
func (c *Context) warm(args [][]byte, i, step int) {
	const together = 16
	if i%(together*step) != 0 || len(args)-i <= step || !c.Keyspace.Cold() {
		return
	}
	for end := min(i+together*step, len(args)); i < end; i += step {
		c.Keyspace.Prefetch(c.Slot.ID, args[i])
	}
	c.Keyspace.Warm()
}
