package command

import (
	"strings"

	"sluice/router/slot"
	"sluice/wire/resp"
)

// ErrCrossSlot is the reply to a command whose keys must share a slot and do not.
const ErrCrossSlot resp.Error = "CROSSSLOT Keys in request don't hash to the same slot"

// A Spread says how a request's keys lie over the slots of database 0.
type Spread uint8

// The spreads.
const (
	NoKeys Spread = iota // also if the request is so malformed that its keys cannot be told
	OneSlot
	CrossSlot
)

// A keySpec says where some of a command's keys are, and what it does to them.
type keySpec struct {
	use     keyUse
	finder  finder
	at      int // the first key, the number of keys, or where the options begin
	last    int // of a range: relative to at, or if negative, to the end of the request
	step    int
	spare   int    // arguments that must follow counted keys
	keyword string // that precedes the key, in upper case
}

type finder uint8

const (
	inRange      finder = iota
	counted             // a number, then that many keys
	afterStreams        // the first half of what follows STREAMS
	afterStore          // SORT's destination
	byKeyword           // the destination of GEORADIUS
	byPattern           // the keys that SORT derives from BY and GET, which cannot be listed
)

// A keyUse is a key spec's flags, as COMMAND lists them.
type keyUse string

const (
	looks      keyUse = "RO"
	reads      keyUse = "RO access"
	inserts    keyUse = "RW insert"
	updates    keyUse = "RW update"
	deletes    keyUse = "RW delete"
	edits      keyUse = "RW access update"
	mayEdit    keyUse = "RW access update variable_flags"
	mayCompare keyUse = "RW delete variable_flags"
	pops       keyUse = "RW access delete"
	replaces   keyUse = "OW update"
	creates    keyUse = "OW insert"
	removes    keyUse = "RM delete"
	channel    keyUse = "not_key"
)

// span describes keys from position at to last, which counts as in a keySpec.
func span(use keyUse, at, last, step int) []keySpec {
	return []keySpec{{use: use, at: at, last: last, step: step}}
}

func first(use keyUse) []keySpec  { return span(use, 1, 0, 1) }
func second(use keyUse) []keySpec { return span(use, 2, 0, 1) }
func all(use keyUse) []keySpec    { return span(use, 1, -1, 1) }

func numkeys(use keyUse, at, spare int) []keySpec {
	return []keySpec{{use: use, finder: counted, at: at, step: 1, spare: spare}}
}

func found(use keyUse, by finder, from int) []keySpec {
	return []keySpec{{use: use, finder: by, at: from, step: 1}}
}

func afterKeyword(use keyUse, keyword string, from int) []keySpec {
	return []keySpec{{use: use, finder: byKeyword, at: from, step: 1, keyword: keyword}}
}

func soleKey(specs []keySpec) int {
	if len(specs) == 1 && specs[0].finder == inRange && specs[0].last == 0 && specs[0].use != channel {
		return specs[0].at
	}
	return 0
}

// Keys appends the positions of a request's keys to dst. The request must have
// passed Lookup. If its keys cannot be told, as with a bad numkeys, there are
// none, and the command's handler will say what is wrong.
func (c *Command) Keys(args [][]byte, dst []int) []int {
	start := len(dst)
	for i := range c.keys {
		from, to, ok := c.keys[i].locate(args)
		if !ok {
			return dst[:start]
		}
		for ; from < to; from += c.keys[i].step {
			dst = append(dst, from)
		}
	}
	return dst
}

// Slot returns the slot in database 0 of a request's first key, and whether the others share it.
func (c *Command) Slot(args [][]byte) (slot.ID, Spread) {
	if c.soleKey > 0 {
		return slot.ForKey(args[c.soleKey]), OneSlot
	}
	var slotID slot.ID
	spread := NoKeys
	for i := range c.keys {
		from, to, ok := c.keys[i].locate(args)
		if !ok {
			return 0, NoKeys
		}
		for ; from < to && spread != CrossSlot; from += c.keys[i].step {
			if s := slot.ForKey(args[from]); spread == NoKeys {
				slotID, spread = s, OneSlot
			} else if s != slotID {
				spread = CrossSlot
			}
		}
	}
	return slotID, spread
}

// Blocks reports whether a request may wait. XREAD and XREADGROUP do only with BLOCK.
func (c *Command) Blocks(args [][]byte) bool {
	if !c.Is(Blocking) || c.keys[0].finder != afterStreams {
		return c.Is(Blocking)
	}
	_, block := streamOptions(args)
	return block > 0
}

// locate returns the positions from the spec's first key up to, but without, to.
func (k *keySpec) locate(args [][]byte) (from, to int, ok bool) {
	switch {
	case k.use == channel || k.finder == byPattern:
		return 0, 0, true
	case k.finder == counted:
		n, ok := resp.ParseInt(args[k.at])
		from = k.at + 1
		return from, from + int(n), ok && n > 0 && n <= int64(len(args)-from-k.spare)
	case k.finder == afterStreams:
		from, _ = streamOptions(args)
		return from, from + (len(args)-from)/2, from > 0 && (len(args)-from)%2 == 0
	case k.finder == afterStore:
		from = sortDestination(args)
		return from, from + min(from, 1), true
	case k.finder == byKeyword:
		from = findRadiusDestination(args, k.at, k.keyword)
		return from, from + min(from, 1), true
	case k.last < 0:
		to = len(args) + k.last + 1
		return k.at, to, k.step == 1 || (to-k.at)%k.step == 0
	}
	return k.at, k.at + k.last + 1, true
}

// streamOptions walks the options of XREAD or XREADGROUP, since a group may be
// called "streams". It returns the positions after STREAMS and after BLOCK, or 0.
func streamOptions(args [][]byte) (keys, block int) {
	for i := 1; i+1 < len(args); i++ {
		switch arg := args[i]; {
		case resp.Is(arg, "streams"):
			return i + 1, block
		case resp.Is(arg, "block"):
			i++
			block = i
		case resp.Is(arg, "count"), resp.Is(arg, "claim"):
			i++
		case resp.Is(arg, "group"):
			i += 2
		case !resp.Is(arg, "noack"):
			return 0, 0
		}
	}
	return 0, 0
}

// sortDestination returns the position of the key after SORT's last STORE, or 0.
func sortDestination(args [][]byte) (at int) {
	for i := 2; i+1 < len(args); i++ {
		switch arg := args[i]; {
		case resp.Is(arg, "store"):
			i++
			at = i
		case resp.Is(arg, "by"), resp.Is(arg, "get"):
			i++
		case resp.Is(arg, "limit"):
			i += 2
		}
	}
	return at
}

// findRadiusDestination returns the position of the key after the last keyword among the options of GEORADIUS, or 0.
func findRadiusDestination(args [][]byte, options int, keyword string) (at int) {
	for i := options; i+1 < len(args); i++ {
		if resp.Is(args[i], "store") || resp.Is(args[i], "storedist") {
			if i++; strings.EqualFold(string(args[i-1]), keyword) {
				at = i
			}
		}
	}
	return at
}
