package command

import (
	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"xdelex": xdelex, "xackdel": xackdel})
}

// A referencePolicy says how a deletion treats the groups that still refer to an entry.
type referencePolicy uint8

const (
	noReferencePolicy referencePolicy = iota // none was given, which acts as keepReferences
	keepReferences
	deleteReferences
	onlyUnreferenced
)

// parse accepts a keyword, unless one came before.
func (p *referencePolicy) parse(arg []byte) bool {
	switch {
	case *p != noReferencePolicy:
		return false
	case resp.Is(arg, "keepref"):
		*p = keepReferences
	case resp.Is(arg, "delref"):
		*p = deleteReferences
	case resp.Is(arg, "acked"):
		*p = onlyUnreferenced
	}
	return *p != noReferencePolicy
}

// prepareDeletion reports whether an ID may be deleted, and whether that changed any group.
func (p referencePolicy) prepareDeletion(s *stream.Stream, id stream.ID) (mayDelete, groupsChanged bool) {
	return p != onlyUnreferenced || !s.IsReferenced(id), p == deleteReferences && s.DeleteReferences(id)
}

// The result codes for each ID.
const (
	entryMissing    = -1
	entryDeleted    = 1
	entryReferenced = 2
)

// parseDeleteArgs parses a policy and `IDS numids id...`, in either order.
func parseDeleteArgs(args [][]byte) (policy referencePolicy, ids [][]byte, err error) {
	for len(args) > 0 {
		if policy.parse(args[0]) {
			args = args[1:]
			continue
		}
		if len(args) < 2 || !resp.Is(args[0], "ids") {
			return policy, nil, resp.ErrSyntax
		}
		count, err := parseAtLeast(args[1], 1, resp.Error("ERR Number of IDs must be a positive integer"))
		if err != nil {
			return policy, nil, err
		}
		if args = args[2:]; count > int64(len(args)) {
			return policy, nil, resp.Error("ERR The `numids` parameter must match the number of arguments")
		}
		ids, args = args[:count], args[count:]
	}
	if ids == nil {
		err = resp.Error("ERR IDS option is required")
	}
	return policy, ids, err
}

func xdelex(c *Context) error { return deleteEntries(c, c.Args[2:], false) }

func xackdel(c *Context) error { return deleteEntries(c, c.Args[3:], true) }

// deleteEntries replies with a result code for each ID. If acknowledges is set, only the group's pending entries are affected.
func deleteEntries(c *Context, args [][]byte, acknowledges bool) error {
	key := c.Args[1]
	open := edit[*stream.Stream]
	if acknowledges {
		open = editAsRead[*stream.Stream]
	}
	s, err := open(c, key)
	if err != nil {
		return err
	}
	policy, idArgs, err := parseDeleteArgs(args)
	if err != nil {
		return err
	}
	c.Array(len(idArgs))
	g := s.Group(c.Args[2])
	if s == nil || (acknowledges && g == nil) {
		for range idArgs {
			c.Int(entryMissing)
		}
		return nil
	}
	ids, err := parseStreamIDs(make([]stream.ID, 0, fewStreamIDs), idArgs)
	if err != nil {
		return err
	}
	lengthBefore, anyGroupChanged := s.Len(), false
	for _, id := range ids {
		if acknowledges && !g.Ack(id) {
			c.Int(entryMissing)
			continue
		}
		mayDelete, groupsChanged := policy.prepareDeletion(s, id)
		switch anyGroupChanged = anyGroupChanged || groupsChanged || acknowledges; {
		case !mayDelete:
			c.Int(entryReferenced)
		case s.Delete(id) || acknowledges:
			c.Int(entryDeleted)
		default:
			c.Int(entryMissing)
		}
	}
	if s.Len() < lengthBefore {
		c.notify(streamEvent, "xdel", key)
		c.changed(key)
	} else if anyGroupChanged {
		c.changedQuietly(key)
	}
	return nil
}
