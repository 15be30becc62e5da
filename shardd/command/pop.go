package command

import (
	"slices"
	"time"

	"sluice/router/command"
	"sluice/shardd/store/value"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A popper runs the pops that take from the first of several keys, for lists or for sorted sets.
type popper[T value.Value] struct {
	kind   value.Kind
	ends   [2]string      // as commands name them
	popped [2]link.Source // by end
	width  int            // reply elements for one popped element
	// pop writes and removes n elements; many is for the reply of an MPOP.
	pop func(c *Context, key []byte, from T, end, n int, many bool)
	// findOldestArrival looks at n elements at one end.
	findOldestArrival func(from T, end, n int) value.Arrival
}

// A popRequest says what to pop.
type popRequest struct {
	keys       [][]byte
	end, count int
	many       bool // the elements get an array of their own

	blocking bool
	timeout  time.Duration
}

// blockingPop runs `key ... timeout`.
func (p *popper[T]) blockingPop(c *Context, end int) error {
	last := len(c.Args) - 1
	timeout, err := parseSeconds(c.Args[last], c.Now)
	if err != nil {
		return err
	}
	return p.run(c, popRequest{keys: c.Args[1:last], end: end, count: 1, blocking: true, timeout: timeout})
}

// multiPop runs `numkeys key ... end [COUNT count]`.
func (p *popper[T]) multiPop(c *Context) error {
	r, err := parseMultiPop(c.Args[1:], p.ends)
	if err != nil {
		return err
	}
	return p.run(c, r)
}

// blockingMultiPop is multiPop with a timeout first.
func (p *popper[T]) blockingMultiPop(c *Context) error {
	r, err := parseMultiPop(c.Args[2:], p.ends)
	if err != nil {
		return err
	}
	if r.timeout, err = parseSeconds(c.Args[1], c.Now); err != nil {
		return err
	}
	r.blocking = true
	return p.run(c, r)
}

func (p *popper[T]) run(c *Context, r popRequest) error {
	for i, key := range r.keys {
		item, found := c.Slot.Edit(key)
		id := c.getLastKeyID()
		if !found {
			c.recordConsumer(id, key, 0)
			continue
		}
		from, err := as[T](item.Value, found)
		if err != nil && c.Woken && !p.anyData(c, r.keys) {
			break
		} else if err != nil {
			return err
		}
		r.count = min(r.count, from.Len())
		if c.recordConsumer(id, key, r.count); r.blocking {
			c.Popped, c.Expires, c.Arrival = p.popped[r.end], item.Expires, p.findOldestArrival(from, r.end, r.count)
		}
		for _, laterKey := range r.keys[i+1:] {
			c.recordConsumer(c.makeKeyID(laterKey), laterKey, 0)
		}
		p.take(c, r, key, from)
		return nil
	}
	if r.blocking && c.MayBlock {
		return c.block(Wait{Kind: p.kind, Keys: r.keys, Timeout: r.timeout})
	}
	c.NullArray()
	return nil
}

// anyData reports whether a waiter on these keys would be woken. Until then,
// one that is parked again after a move or a restart ignores other types.
func (p *popper[T]) anyData(c *Context, keys [][]byte) bool {
	return slices.ContainsFunc(keys, func(key []byte) bool {
		item, _ := c.Slot.Get(key)
		return item.Kind == p.kind
	})
}

func (p *popper[T]) take(c *Context, r popRequest, key []byte, from T) {
	if r.many {
		c.Array(2)
		c.Bulk(key)
		c.Array(r.count)
	} else {
		c.Array(1 + p.width)
		c.Bulk(key)
	}
	p.pop(c, key, from, r.end, r.count, r.many)
}

// parsePopCount parses the optional count of LPOP and its like.
func parsePopCount(args [][]byte) (int, error) {
	if len(args) == 0 {
		return 1, nil
	}
	count, err := parseAtLeast(args[0], 0, errNegative)
	return int(count), err
}

// parseEnd returns which of two words arg is.
func parseEnd(arg []byte, ends [2]string) (int, error) {
	for end, word := range ends {
		if resp.Is(arg, word) {
			return end, nil
		}
	}
	return 0, resp.ErrSyntax
}

func parseMultiPop(args [][]byte, ends [2]string) (p popRequest, err error) {
	numKeys, err := parseAtLeast(args[0], 1, errNumKeys)
	if err != nil {
		return p, err
	}
	if numKeys >= int64(len(args)-1) {
		return p, resp.ErrSyntax
	}
	p.keys, p.count, p.many = args[1:1+numKeys], 1, true
	if p.end, err = parseEnd(args[1+numKeys], ends); err != nil {
		return p, err
	}
	options := args[2+numKeys:]
	if len(options) >= 2 && resp.Is(options[0], "count") {
		count, err := parseAtLeast(options[1], 1, resp.Error("ERR count should be greater than 0"))
		if err != nil {
			return p, err
		}
		p.count, options = int(count), options[2:]
	}
	if len(options) > 0 {
		return p, resp.ErrSyntax
	}
	return p, nil
}

// parseSeconds parses the timeout of a blocking pop, which must be within the range of a long double.
func parseSeconds(arg []byte, now int64) (time.Duration, error) {
	if _, ok := resp.ParseFloat(arg); !ok {
		if valid, _ := checkLongDouble(arg); !valid {
			return 0, command.ErrTimeoutNotFloat
		}
	}
	return command.ParseTimeoutSeconds(arg, now)
}
