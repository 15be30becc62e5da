package command

import (
	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"xgroup|create":         xgroupCreate,
		"xgroup|setid":          xgroupSetID,
		"xgroup|destroy":        xgroupDestroy,
		"xgroup|createconsumer": xgroupCreateConsumer,
		"xgroup|delconsumer":    xgroupDelConsumer,
	})
}

const errGroupNeedsKey resp.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

// parseGroupOptions parses what follows the ID in XGROUP CREATE and SETID.
func parseGroupOptions(c *Context, creating bool) (read int64, makeStream bool, err error) {
	read = stream.Unknown
	for args := c.Args[5:]; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case creating && resp.Is(args[0], "mkstream"):
			makeStream = true
		case len(args) > 1 && resp.Is(args[0], "entriesread"):
			args = args[1:]
			if read, err = parseInt(args[0]); read < stream.Unknown {
				err = resp.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = resp.SubcommandError(c.Args)
		}
	}
	return read, makeStream, err
}

// editXgroup returns the stream and the group that an XGROUP subcommand names.
// If only the group is missing, it returns the stream with the error.
func editXgroup(c *Context) (*stream.Stream, *stream.Group, error) {
	s, err := edit[*stream.Stream](c, c.Args[2])
	g := s.Group(c.Args[3])
	switch {
	case err != nil:
	case s == nil:
		err = errGroupNeedsKey
	case g == nil:
		err = errNoGroup(c.Args[2], c.Args[3])
	}
	return s, g, err
}

func xgroupCreate(c *Context) error {
	key, name := c.Args[2], c.Args[3]
	read, makeStream, err := parseGroupOptions(c, true)
	if err != nil {
		return err
	}
	s, err := edit[*stream.Stream](c, key)
	var last stream.ID
	switch {
	case err != nil:
	case s == nil && !makeStream:
		err = errGroupNeedsKey
	case len(c.Args) > 8:
		err = resp.SubcommandError(c.Args)
	case string(c.Args[4]) != "$":
		last, err = parseStreamID(c.Args[4])
	case s != nil:
		last = s.LastID
	}
	switch {
	case err != nil:
		return err
	case s.Group(name) != nil:
		return resp.Error("BUSYGROUP Consumer Group name already exists")
	case s == nil:
		s = stream.New()
		c.Slot.SetValue(key, s, 0)
		c.changed(key)
	}
	s.AddGroup(string(name), last, read)
	c.notify(streamEvent, "xgroup-create", key)
	c.changedQuietly(key)
	c.OK()
	return nil
}

func xgroupSetID(c *Context) error {
	read, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	s, g, err := editXgroup(c)
	if err != nil {
		return err
	}
	if len(c.Args) > 7 {
		return resp.SubcommandError(c.Args)
	}
	last := s.LastID
	if string(c.Args[4]) != "$" {
		if last, err = parseStreamEdge(c.Args[4], 0); err != nil {
			return err
		}
	}
	g.LastID, g.Read = last, read
	c.notify(streamEvent, "xgroup-setid", c.Args[2])
	c.changedQuietly(c.Args[2])
	c.wake(c.Args[2])
	c.OK()
	return nil
}

func xgroupDestroy(c *Context) error {
	s, g, err := editXgroup(c)
	if s == nil {
		return err
	}
	if g != nil {
		s.DeleteGroup(g)
		c.notify(streamEvent, "xgroup-destroy", c.Args[2])
		c.changedQuietly(c.Args[2])
		c.wake(c.Args[2])
	}
	c.Flag(g != nil)
	return nil
}

// seeConsumer returns a consumer of the group of a key, which it creates if needed.
func (c *Context) seeConsumer(key []byte, g *stream.Group, name []byte) *stream.Consumer {
	if c.EventClasses != 0 && g.Consumer(name) == nil {
		c.notify(streamEvent, "xgroup-createconsumer", key)
	}
	return g.See(name, c.Now)
}

func xgroupCreateConsumer(c *Context) error {
	_, g, err := editXgroup(c)
	if err != nil {
		return err
	}
	isNew := g.Consumer(c.Args[4]) == nil
	if isNew {
		c.seeConsumer(c.Args[2], g, c.Args[4])
		c.changedQuietly(c.Args[2])
	}
	c.Flag(isNew)
	return nil
}

func xgroupDelConsumer(c *Context) error {
	_, g, err := editXgroup(c)
	if err != nil {
		return err
	}
	pending := 0
	if consumer := g.Consumer(c.Args[4]); consumer != nil {
		pending = g.DeleteConsumer(consumer)
		c.notify(streamEvent, "xgroup-delconsumer", c.Args[2])
		c.changedQuietly(c.Args[2])
	}
	c.Len(pending)
	return nil
}
