package command

import (
	"bytes"
	"math"

	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"xadd":      xadd,
		"xtrim":     xtrim,
		"xdel":      xdel,
		"xlen":      countMembers[*stream.Stream],
		"xsetid":    xsetid,
		"xrange":    func(c *Context) error { return xrange(c, c.Args[2], c.Args[3], false) },
		"xrevrange": func(c *Context) error { return xrange(c, c.Args[3], c.Args[2], true) },
	})
}

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	stream.Trim
	given, limited bool
	policy         referencePolicy
}

// parse takes one option off args, and returns how many arguments that was: 0 if it is none of its own.
func (t *trimOptions) parse(args [][]byte) (n int, err error) {
	if t.policy.parse(args[0]) {
		return 1, nil
	}
	if len(args) < 2 {
		return 0, nil
	}
	if resp.Is(args[0], "limit") {
		t.limited = true
		t.Limit, err = parseNonNegative(args[1], resp.Error("ERR The LIMIT argument must be >= 0."))
		return 2, err
	}
	byID := resp.Is(args[0], "minid")
	if !byID && !resp.Is(args[0], "maxlen") {
		return 0, nil
	}
	if t.given {
		return 0, resp.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.given, t.ByID, n = true, byID, 2
	if len(args) > 2 && (string(args[1]) == "~" || string(args[1]) == "=") {
		t.WholeBlocks, n = args[1][0] == '~', 3
	}
	if byID {
		t.MinID, err = parseStreamID(args[n-1])
	} else {
		t.MaxLen, err = parseNonNegative(args[n-1], resp.Error("ERR The MAXLEN argument must be >= 0."))
	}
	return n, err
}

// finish checks that the options go together.
func (t *trimOptions) finish(required bool) error {
	switch {
	case t.Limit > 0 && !t.given:
		return resp.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case required && !t.given:
		return resp.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case t.limited && !t.WholeBlocks:
		return resp.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.WholeBlocks && !t.limited:
		t.Limit = stream.DefaultTrimLimit
	}
	return nil
}

// apply trims the stream, and returns how many entries it removed.
func (t *trimOptions) apply(s *stream.Stream) int {
	if t.policy <= keepReferences {
		return s.Trim(t.Trim)
	}
	return s.TrimIf(t.Trim, func(id stream.ID) bool {
		mayDelete, _ := t.policy.prepareDeletion(s, id)
		return mayDelete
	})
}

type xaddArgs struct {
	idempotency     idempotencyOption
	trim            trimOptions
	mustExist       bool
	id              stream.ID
	autoMs, autoSeq bool
	fields          [][]byte
}

// parse accepts IDMP with an explicit ID only if isFollowing, because Redis replicates XADD in that form.
func (a *xaddArgs) parse(args [][]byte, isFollowing bool) error {
	for len(args) > 0 {
		n, err := a.trim.parse(args)
		if n == 0 && err == nil {
			n, err = a.idempotency.parse(args)
		}
		if err != nil {
			return err
		}
		if resp.Is(args[0], "nomkstream") {
			a.mustExist, n = true, 1
		}
		if n == 0 {
			if err := a.parseID(args[0]); err != nil {
				return err
			}
			if len(a.idempotency.producer) > 0 && !a.autoMs && !isFollowing {
				return resp.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
			}
			a.fields = args[1:]
			break
		}
		args = args[n:]
	}
	switch err := a.trim.finish(false); {
	case err != nil:
		return err
	case len(a.fields) == 0 || len(a.fields)%2 != 0:
		return resp.ArityError("xadd")
	case !a.autoSeq && a.id.IsZero():
		return resp.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	return nil
}

// parseID takes "*", "ms-*" or an ID.
func (a *xaddArgs) parseID(arg []byte) (err error) {
	if string(arg) == "*" {
		a.autoMs, a.autoSeq = true, true
		return nil
	}
	if ms, seq, _ := bytes.Cut(arg, []byte("-")); string(seq) == "*" {
		arg, a.autoSeq = ms, true
	}
	a.id, err = parseStreamID(arg)
	return err
}

// idAfter returns the new entry's ID.
func (a *xaddArgs) idAfter(last stream.ID, now int64) (stream.ID, error) {
	next, ok := last.Next()
	if !ok {
		return next, resp.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	}
	id := a.id
	if a.autoMs {
		id.Ms = uint64(now)
	}
	switch {
	case last.Less(id):
		return id, nil
	case a.autoMs || (a.autoSeq && id.Ms == next.Ms):
		return next, nil
	}
	return id, resp.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
}

func xadd(c *Context) error {
	var a xaddArgs
	if err := a.parse(c.Args[2:], c.Slot.IsFollowing()); err != nil {
		return err
	}
	key := c.Args[1]
	s, err := edit[*stream.Stream](c, key)
	switch {
	case err != nil:
		return err
	case s == nil && a.mustExist:
		c.Null()
		return nil
	case s == nil:
		s = stream.New()
		c.Slot.SetValue(key, s, 0)
	}
	if len(a.idempotency.producer) > 0 {
		return a.addOnce(c, s)
	}
	_, err = a.addEntry(c, s)
	return err
}

// addEntry appends the entry, trims the stream and replies with the ID.
func (a *xaddArgs) addEntry(c *Context, s *stream.Stream) (stream.ID, error) {
	id, err := a.idAfter(s.LastID, c.Now) // never fails on a new stream
	if err != nil {
		return id, err
	}
	s.Add(id, a.fields)
	c.recordChange(c.Args[1], 1, 0, s.Len())
	if c.notify(streamEvent, "xadd", c.Args[1]); a.trim.given && a.trim.apply(s) > 0 {
		c.notify(streamEvent, "xtrim", c.Args[1])
	}
	c.streamID(id)
	c.changed(c.Args[1])
	return id, nil
}

func xtrim(c *Context) error {
	var t trimOptions
	for args := c.Args[2:]; len(args) > 0; {
		n, err := t.parse(args)
		if err != nil {
			return err
		}
		if n == 0 {
			return resp.ErrSyntax
		}
		args = args[n:]
	}
	if err := t.finish(true); err != nil {
		return err
	}
	s, err := edit[*stream.Stream](c, c.Args[1])
	if s == nil {
		c.Int(0)
		return err
	}
	blocks, _ := s.Shape()
	removed := t.apply(s)
	if left, _ := s.Shape(); removed > 0 {
		c.notify(streamEvent, "xtrim", c.Args[1])
		c.changed(c.Args[1])
	} else if left < blocks { // a block of deleted entries went, which later trims can tell
		c.changedQuietly(c.Args[1])
	}
	c.Len(removed)
	return nil
}

func xdel(c *Context) error {
	s, err := edit[*stream.Stream](c, c.Args[1])
	if s == nil {
		c.Int(0)
		return err
	}
	removed, err := countStreamIDs(c.Args[2:], s.Delete)
	if removed > 0 {
		c.notify(streamEvent, "xdel", c.Args[1])
		c.changed(c.Args[1])
	}
	c.Len(removed)
	return err
}

// countStreamIDs applies remove to each ID, if all are valid, and counts its successes.
func countStreamIDs(args [][]byte, remove func(stream.ID) bool) (removed int, err error) {
	ids, err := parseStreamIDs(make([]stream.ID, 0, fewStreamIDs), args)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		if remove(id) {
			removed++
		}
	}
	return removed, nil
}

type xsetidArgs struct {
	last, maxDeleted stream.ID
	added            int64
}

func (a *xsetidArgs) parse(args [][]byte) (err error) {
	a.added = stream.Unknown
	a.last, err = parseStreamID(args[0])
	for args = args[1:]; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) > 1 && resp.Is(args[0], "entriesadded"):
			a.added, err = parseNonNegative(args[1], resp.Error("ERR entries_added must be positive"))
		case len(args) > 1 && resp.Is(args[0], "maxdeletedid"):
			if a.maxDeleted, err = parseStreamID(args[1]); a.last.Less(a.maxDeleted) {
				return resp.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return resp.ErrSyntax
		}
	}
	return err
}

func xsetid(c *Context) error {
	var a xsetidArgs
	if err := a.parse(c.Args[2:]); err != nil {
		return err
	}
	s, err := edit[*stream.Stream](c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s == nil:
		return ErrNoSuchKey
	case a.last.Less(s.MaxDeleted):
		return resp.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case a.last.Less(s.TopID()):
		return resp.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case a.added != stream.Unknown && a.added < int64(s.Len()):
		return resp.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	s.LastID = a.last
	if a.added != stream.Unknown {
		s.Added = a.added
	}
	if !a.maxDeleted.IsZero() {
		s.MaxDeleted = a.maxDeleted
	}
	c.notify(streamEvent, "xsetid", c.Args[1])
	c.changedQuietly(c.Args[1])
	c.OK()
	return nil
}

func xrange(c *Context, startArg, endArg []byte, reverse bool) error {
	start, end, err := parseStreamRange(startArg, endArg)
	if err != nil {
		return err
	}
	count := int64(math.MaxInt64)
	for args := c.Args[4:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !resp.Is(args[0], "count") {
			return resp.ErrSyntax
		}
		if count, err = parseInt(args[1]); err != nil {
			return err
		}
	}
	s, err := read[*stream.Stream](c, c.Args[1])
	switch {
	case s == nil:
		c.Array(0)
	case count <= 0:
		c.NullArray()
	default:
		c.streamEntries(s, start, end, count, reverse)
	}
	return err
}

// streamEntries writes an array of up to limit entries, which is at least 1.
func (c *Context) streamEntries(s *stream.Stream, start, end stream.ID, limit int64, reverse bool) {
	expected := 1 // as for a reader that keeps up
	if start.IsZero() && end == stream.MaxID {
		expected = int(min(limit, int64(s.Len())))
	}
	header, n := c.GuessHeader(expected), 0
	visit := func(e stream.Entry) bool {
		c.streamEntry(e)
		n++
		return int64(n) < limit
	}
	if reverse {
		s.Descend(start, end, visit)
	} else {
		s.Ascend(start, end, visit)
	}
	c.CorrectArray(header, n)
}

func (c *Context) streamEntry(e stream.Entry) {
	c.Array(2)
	c.writeIDAndFields(e)
}

func (c *Context) writeIDAndFields(e stream.Entry) {
	c.streamID(e.ID)
	c.Array(2 * e.Fields)
	for range e.Fields {
		name, val := e.Next()
		c.Bulk(name)
		c.Bulk(val)
	}
}

func (c *Context) streamID(id stream.ID) {
	var text [stream.MaxIDText]byte
	c.Bulk(id.Append(text[:0]))
}
