package command

import (
	"bytes"
	"math"

	"sluice/router/slot"
	"sluice/shardd/store"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"del":             del,
		"unlink":          del,
		"exists":          exists,
		"touch":           exists,
		"type":            keyType,
		"rename":          rename,
		"renamenx":        renamenx,
		"copy":            copyKey,
		"scan":            scanKeys,
		"keys":            listKeys,
		"randomkey":       randomkey,
		"dbsize":          dbsize,
		"memory|usage":    memoryUsage,
		"object|encoding": objectEncoding,
	})
}

// deleteKey reports whether the key was there.
func (c *Context) deleteKey(key []byte) bool {
	found := c.Slot.Delete(key)
	if found {
		c.notify(genericEvent, "del", key)
		c.replaced(key)
	}
	return found
}

func del(c *Context) error {
	n := 0
	for i, key := range c.Args[1:] {
		if c.warm(c.Args[1:], i, 1); c.deleteKey(key) {
			n++
		}
	}
	c.Len(n)
	return nil
}

func exists(c *Context) error {
	n := 0
	for i, key := range c.Args[1:] {
		c.warm(c.Args[1:], i, 1)
		if _, found := c.find(key); found {
			n++
		}
	}
	c.Len(n)
	return nil
}

func keyType(c *Context) error {
	item, _ := c.find(c.Args[1])
	c.Status(item.Kind.String())
	return nil
}

func rename(c *Context) error {
	_, err := renameKey(c, true)
	c.OK()
	return err
}

func renamenx(c *Context) error {
	renamed, err := renameKey(c, false)
	c.Flag(renamed)
	return err
}

func renameKey(c *Context, replace bool) (renamed bool, err error) {
	from, to := c.Args[1], c.Args[2]
	if !c.has(from) {
		return false, ErrNoSuchKey
	}
	if bytes.Equal(from, to) || (!replace && c.has(to)) {
		return false, nil
	}
	c.notifyRecreated(to)
	c.Slot.Rename(from, to)
	c.notify(genericEvent, "rename_from", from)
	c.notify(genericEvent, "rename_to", to)
	c.replaced(from)
	c.replaced(to)
	return true, nil
}

func (c *Context) has(key []byte) bool {
	_, found := c.Slot.Get(key)
	return found
}

func parseCopyOptions(args [][]byte, ownDB, homeDB int) (replace bool, err error) {
	db := int64(ownDB)
	for ; len(args) > 0; args = args[1:] {
		if resp.Is(args[0], "replace") {
			replace = true
			continue
		}
		if !resp.Is(args[0], "db") || len(args) < 2 {
			return false, resp.ErrSyntax
		}
		args = args[1:]
		switch db, err = parseInt(args[0]); {
		case err != nil:
			return false, err
		case db < math.MinInt32 || db > math.MaxInt32:
			return false, resp.ErrNotInt32
		case db < 0 || db >= slot.DatabaseCount:
			return false, resp.ErrDatabase
		}
	}
	if db != int64(ownDB) && (db != 0 || homeDB != ownDB) {
		return false, resp.Error("ERR COPY to another database is not supported: nothing crosses databases")
	}
	return replace, nil
}

func copyKey(c *Context) error {
	from, to := c.Args[1], c.Args[2]
	homeDB := 0
	if c.GetHomeDatabase != nil {
		homeDB = c.GetHomeDatabase()
	}
	replace, err := parseCopyOptions(c.Args[3:], c.Slot.ID.Database(), homeDB)
	if err != nil {
		return err
	}
	if bytes.Equal(from, to) {
		return resp.Error("ERR source and destination objects are the same")
	}
	item, found := c.find(from)
	if !found || (!replace && c.has(to)) {
		c.Flag(false)
		return nil
	}
	if item.Value != nil {
		item.Value = item.Value.Clone()
	}
	if c.storeItem(to, item, "copy_to"); homeDB != 0 { // replay has no user to resolve DB 0
		c.Effect = resp.AppendCommand(c.Effect[:0], []byte("COPY"), from, to, []byte("REPLACE"))
	}
	c.Flag(true)
	return nil
}

// storeItem replaces a key by an item of any kind, whose Value the slot then owns.
func (c *Context) storeItem(key []byte, item store.Item, event string) {
	if c.notifyRecreated(key); item.Value == nil {
		c.Slot.SetString(key, item.Str, item.Expires)
	} else {
		c.Slot.SetValue(key, item.Value, item.Expires)
	}
	c.notify(genericEvent, event, key)
	c.replaced(key)
}

func scanKeys(c *Context) error {
	cursor, err := parseCursor(c.Args[1])
	if err != nil {
		return err
	}
	o, err := parseScanOptions(c)
	if err != nil {
		return err
	}
	mark, n := c.Mark(), 0
	cursor = c.Keyspace.Scan(c.Slot.ID.Database(), cursor, o.count, func(key []byte, kind value.Kind) {
		if o.pattern.matches(key) && (!o.typed || resp.Is(o.kind, kind.String())) {
			c.Bulk(key)
			n++
		}
	})
	c.scanReply(mark, n, cursor)
	return nil
}

func listKeys(c *Context) error {
	pattern, mark, n := globOf(c.Args[1]), c.Mark(), 0
	c.Keyspace.Keys(c.Slot.ID.Database(), func(key []byte) {
		if pattern.matches(key) {
			c.Bulk(key)
			n++
		}
	})
	c.ArrayAt(mark, n)
	return nil
}

func randomkey(c *Context) error {
	if key, found := c.Keyspace.RandomKey(c.Slot.ID.Database(), c.Rand); found {
		c.Bulk(key)
	} else {
		c.Null()
	}
	return nil
}

func dbsize(c *Context) error {
	keys, _ := c.Keyspace.Counts(c.Slot.ID.Database())
	c.Int(keys)
	return nil
}

// memoryUsage needs no samples: every value keeps count of its size.
func memoryUsage(c *Context) error {
	for args := c.Args[3:]; len(args) > 0; args = args[2:] {
		if !resp.Is(args[0], "samples") || len(args) < 2 {
			return resp.ErrSyntax
		}
		if samples, err := parseInt(args[1]); err != nil {
			return err
		} else if samples < 0 {
			return resp.ErrSyntax
		}
	}
	if size, found := c.Slot.Footprint(c.Args[2]); found {
		c.Len(size)
	} else {
		c.Null()
	}
	return nil
}

func objectEncoding(c *Context) error {
	item, found := c.Slot.Get(c.Args[2])
	if c.countReadQuietly(found); found {
		c.BulkString(encodingOf(item))
	} else {
		c.Null()
	}
	return nil
}

// encodingOf names a value's form, small or large, in Redis's words. A string is named by its content alone.
func encodingOf(item store.Item) string {
	const longestEmbedded = 44
	if v, ok := item.Value.(interface{ Encoding() string }); ok {
		return v.Encoding()
	}
	switch _, isInt := resp.ParseInt(item.Str); {
	case item.Kind != value.String:
		return item.Kind.String()
	case isInt:
		return "int"
	case len(item.Str) <= longestEmbedded:
		return "embstr"
	}
	return "raw"
}
