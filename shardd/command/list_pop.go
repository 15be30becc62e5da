package command

import (
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"lpop":       func(c *Context) error { return listPop(c, list.Left, "lpop") },
		"rpop":       func(c *Context) error { return listPop(c, list.Right, "rpop") },
		"blpop":      func(c *Context) error { return listPops.blockingPop(c, int(list.Left)) },
		"brpop":      func(c *Context) error { return listPops.blockingPop(c, int(list.Right)) },
		"lmpop":      listPops.multiPop,
		"blmpop":     listPops.blockingMultiPop,
		"lmove":      lmove,
		"blmove":     blmove,
		"rpoplpush":  func(c *Context) error { return moveOrNull(c, list.Right, list.Left) },
		"brpoplpush": func(c *Context) error { return moveOrWait(c, list.Right, list.Left, c.Args[3]) },
	})
}

var listPops = &popper[*list.List]{
	kind:              value.List,
	ends:              [2]string{list.Left: "left", list.Right: "right"},
	popped:            [2]link.Source{list.Left: link.SourceLeft, list.Right: link.SourceRight},
	width:             1,
	findOldestArrival: func(l *list.List, end, n int) value.Arrival { return l.FindOldestArrivalAtEnd(list.End(end), n) },
	pop: func(c *Context, key []byte, l *list.List, end, n int, _ bool) {
		popElements(c, key, l, list.End(end), n)
	},
}

// popElements writes and removes n elements. Every pop from a list goes through it.
func popElements(c *Context, key []byte, l *list.List, end list.End, n int) {
	for range n {
		c.Bulk(l.Peek(end))
		l.Drop(end, 1)
	}
	if n > 0 {
		c.notify(listEvent, popEvents[end], key)
		c.changed(key)
	}
}

func listPop(c *Context, end list.End, name string) error {
	if len(c.Args) > 3 {
		return resp.ArityError(name)
	}
	count, err := parsePopCount(c.Args[2:])
	if err != nil {
		return err
	}
	l, err := editToPop[*list.List](c, c.Args[1], count)
	switch counted := len(c.Args) == 3; {
	case l == nil && counted:
		c.NullArray()
	case l == nil:
		c.Null()
	default:
		if count = min(count, l.Len()); counted {
			c.Array(count)
		}
		popElements(c, c.Args[1], l, end, count)
	}
	return err
}

func parseMoveEnds(args [][]byte) (from, to list.End, err error) {
	first, err := parseEnd(args[3], listPops.ends)
	if err != nil {
		return 0, 0, err
	}
	second, err := parseEnd(args[4], listPops.ends)
	return list.End(first), list.End(second), err
}

func lmove(c *Context) error {
	from, to, err := parseMoveEnds(c.Args)
	if err != nil {
		return err
	}
	return moveOrNull(c, from, to)
}

func blmove(c *Context) error {
	from, to, err := parseMoveEnds(c.Args)
	if err != nil {
		return err
	}
	return moveOrWait(c, from, to, c.Args[5])
}

func moveOrNull(c *Context, from, to list.End) error {
	src, err := editToPop[*list.List](c, c.Args[1], 1)
	if src == nil {
		c.Null()
		return err
	}
	return moveElement(c, src, from, to)
}

func moveOrWait(c *Context, from, to list.End, seconds []byte) error {
	timeout, err := parseSeconds(seconds, c.Now)
	if err != nil {
		return err
	}
	src, err := editToPop[*list.List](c, c.Args[1], 1)
	switch {
	case err != nil && !c.Woken:
		return err
	case src != nil:
		return moveElement(c, src, from, to)
	case c.MayBlock:
		return c.block(Wait{Kind: value.List, Keys: c.Args[1:2], Timeout: timeout})
	}
	c.Null()
	return nil
}

func moveElement(c *Context, src *list.List, from, to list.End) error {
	dst, err := editOrCreate(c, c.Args[2], list.New)
	if err != nil {
		return err
	}
	c.Bulk(src.Peek(from))
	src.Move(from, dst, to)
	c.setArrivalAtEnd(dst, to, 1, c.getArrival())
	c.recordChange(c.Args[2], 1, 0, dst.Len())
	c.notify(listEvent, pushEvents[to], c.Args[2])
	c.changed(c.Args[2])
	c.notify(listEvent, popEvents[from], c.Args[1])
	c.changed(c.Args[1])
	return nil
}
