package engine

import (
	"maps"
	"slices"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
)

// A watcher is a client between WATCH and EXEC.
type watcher struct {
	origin     *Origin
	client     uint64
	slotID     slot.ID
	keys       map[string]struct{}
	watchCount int64
	tripped    bool
}

type watches struct {
	engine *Engine
	byKey  map[string][]*watcher // those that have not tripped, of any slot

	watcherCount int
}

// watch runs a WATCH. The proxy counts a transaction's WATCH commands, so that
// any that were lost with a restart or a move make its EXEC fail.
func (ws *watches) watch(origin *Origin, f *link.Frame, cmd *command.Command) error {
	e, x := ws.engine, &ws.engine.executor
	if x.slotID == noSlot {
		return errBadRequest
	}
	e.stats.commands[cmd.ID].Calls++
	if f.WatchCount == 0 {
		e.Unwatch(origin, f.Client)
	}
	if origin.watchers == nil {
		origin.watchers = map[uint64]*watcher{}
	}
	w := origin.watchers[f.Client]
	if w == nil {
		w = &watcher{origin: origin, client: f.Client, slotID: x.slotID, keys: map[string]struct{}{}}
		origin.watchers[f.Client] = w
		ws.watcherCount++
	}
	w.tripped = w.tripped || w.watchCount != f.WatchCount || w.slotID != x.slotID
	w.watchCount++
	for _, key := range x.request.Args[1:] {
		e.keys.Slot(x.slotID).Get(key) // one that has expired goes now, not during the watch
		ws.add(w, key)
	}
	x.OK()
	return nil
}

// finish drops the watches of a KindExec, and reports whether they were intact.
func (ws *watches) finish(origin *Origin, f *link.Frame) bool {
	w := origin.watchers[f.Client]
	if w == nil {
		return f.WatchCount == 0
	}
	defer ws.drop(w)
	if f.WatchCount == 0 {
		return true
	}
	if w.tripped || w.watchCount != f.WatchCount || w.slotID != ws.engine.executor.slotID {
		return false
	}
	for _, key := range slices.Sorted(maps.Keys(w.keys)) {
		ws.engine.keys.Slot(w.slotID).Get([]byte(key)) // trips if it has expired
	}
	return !w.tripped
}

// Unwatch handles a KindUnwatch.
func (e *Engine) Unwatch(origin *Origin, client uint64) {
	if w := origin.watchers[client]; w != nil {
		e.watches.drop(w)
	}
}

func (ws *watches) add(w *watcher, name []byte) {
	if _, again := w.keys[string(name)]; again {
		return
	}
	if ws.byKey == nil {
		ws.byKey = map[string][]*watcher{}
	}
	key := string(name)
	w.keys[key] = struct{}{}
	ws.byKey[key] = append(ws.byKey[key], w)
}

func (ws *watches) trip(id slot.ID, key []byte) {
	if len(ws.byKey[string(key)]) > 0 {
		ws.tripIf(string(key), func(w *watcher) bool { return w.slotID == id })
	}
}

// tripAll trips each watcher with a key that matches.
func (ws *watches) tripAll(match func(id slot.ID, key []byte) bool) {
	for _, key := range slices.Sorted(maps.Keys(ws.byKey)) {
		for _, w := range slices.Clone(ws.byKey[key]) { // match may expire the key, which changes the list
			if match(w.slotID, []byte(key)) {
				ws.trip(w.slotID, []byte(key))
			}
		}
	}
}

func (ws *watches) tripIf(key string, match func(*watcher) bool) {
	ws.unlist(key, func(w *watcher) bool {
		w.tripped = w.tripped || match(w)
		return match(w)
	})
}

func (ws *watches) unlist(key string, match func(*watcher) bool) {
	if left := slices.DeleteFunc(ws.byKey[key], match); len(left) > 0 {
		ws.byKey[key] = left
	} else {
		delete(ws.byKey, key)
	}
}

func (ws *watches) drop(w *watcher) {
	for key := range w.keys {
		ws.unlist(key, func(other *watcher) bool { return other == w })
	}
	delete(w.origin.watchers, w.client)
	ws.watcherCount--
}
