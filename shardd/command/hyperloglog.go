package command

import (
	"sluice/shardd/store/hyperloglog"
	"sluice/shardd/store/spare"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"pfadd": pfadd, "pfcount": pfcount, "pfmerge": pfmerge})
}

const (
	errNotSketch     resp.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorruptSketch resp.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// checkSketch passes on the result of a string lookup, and rejects a string that is no HyperLogLog.
func checkSketch(s stringKey, err error) (stringKey, error) {
	if s.found() && !hyperloglog.Sketch(s.bytes).IsValid() {
		return stringKey{}, errNotSketch
	}
	return s, err
}

// copySketch returns a pooled copy of a key's sketch, or an empty sketch if the key is missing.
func copySketch(s stringKey) hyperloglog.Sketch {
	buffer := spare.Bytes(max(len(s.bytes), hyperloglog.DenseSize))[:0]
	if !s.found() {
		return hyperloglog.AppendEmpty(buffer)
	}
	return append(buffer, s.bytes...)
}

// addElements stops at corrupt registers. As in Redis, the elements before that stay added.
func addElements(sketch hyperloglog.Sketch, elements [][]byte) (updated hyperloglog.Sketch, anyChanged bool, err error) {
	for _, element := range elements {
		var changed, ok bool
		if sketch, changed, ok = sketch.Add(element); !ok {
			return sketch, anyChanged, errCorruptSketch
		}
		anyChanged = anyChanged || changed
	}
	return sketch, anyChanged, nil
}

func pfadd(c *Context) error {
	key := c.Args[1]
	s, err := checkSketch(c.stringAt(key))
	if err != nil {
		return err
	}
	var sketch hyperloglog.Sketch
	inPlace := s.found() && hyperloglog.Sketch(s.bytes).IsDense()
	if inPlace {
		sketch = c.Slot.EditString(key, 0, hyperloglog.DenseSize)
	} else {
		sketch = copySketch(s)
		defer spare.Free(sketch)
	}
	sketch, changed, err := addElements(sketch, c.Args[2:])
	if changed = changed || !s.found(); changed {
		if sketch.InvalidateCache(); !inPlace {
			c.Slot.SetString(key, sketch, s.expires)
		}
		if err == nil {
			c.notify(stringEvent, "pfadd", key)
		}
		c.replaced(key)
	}
	c.Flag(changed)
	return err
}

func pfcount(c *Context) error {
	if len(c.Args) > 2 {
		var union hyperloglog.Union
		err := mergeSketches(c, &union)
		c.Int(union.Count())
		return err
	}
	key := c.Args[1]
	s, err := checkSketch(c.readString(key))
	if !s.found() {
		c.Int(0)
		return err
	}
	count, ok := hyperloglog.Sketch(s.bytes).CachedCount()
	if !ok {
		if count, ok = hyperloglog.Sketch(s.bytes).Count(); !ok {
			return errCorruptSketch
		}
		if !c.Keyspace.IsPaused() { // in which a read-only script may count
			storeCachedCount(c, key, count)
		}
	}
	c.Int(count)
	return nil
}

// storeCachedCount updates the header, which GET shows. Replay runs only write commands, so it is journaled as SETRANGE.
func storeCachedCount(c *Context, key []byte, count int64) {
	sketch := hyperloglog.Sketch(c.Slot.EditString(key, hyperloglog.CacheOffset, hyperloglog.HeaderSize))
	sketch.SetCachedCount(count)
	c.replaced(key)
	mark := c.Mark()
	c.BulkInt(hyperloglog.CacheOffset)
	c.Bulk(sketch[hyperloglog.CacheOffset:hyperloglog.HeaderSize])
	c.journalAs("SETRANGE", key, 2, c.Buf[mark:])
	c.Buf = c.Buf[:mark]
}

// mergeSketches adds every key of the command to union.
func mergeSketches(c *Context, union *hyperloglog.Union) error {
	for _, key := range c.Args[1:] {
		s, err := checkSketch(c.readString(key))
		if err != nil {
			return err
		}
		if s.found() && !union.Add(s.bytes) {
			return errCorruptSketch
		}
	}
	return nil
}

func pfmerge(c *Context) error {
	var union hyperloglog.Union
	if err := mergeSketches(c, &union); err != nil {
		return err
	}
	destination, _ := c.stringAt(c.Args[1])
	sketch := copySketch(destination)
	c.storeString(c.Args[1], union.Store(sketch), destination.expires, "pfadd")
	spare.Free(sketch)
	c.OK()
	return nil
}
