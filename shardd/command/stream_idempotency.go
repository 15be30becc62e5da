package command

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"xcfgset": xcfgset})
}

// idempotencyOption is XADD's `IDMP producer-id message-id` or `IDMPAUTO producer-id`.
type idempotencyOption struct {
	producer  []byte // empty without the option
	messageID []byte // empty for IDMPAUTO
}

// parse takes the option off args, and returns how many arguments that was: 0 if it is not there.
func (o *idempotencyOption) parse(args [][]byte) (n int, err error) {
	name := "IDMP"
	switch {
	case len(args) > 2 && resp.Is(args[0], "idmp"):
		n = 3
	case len(args) > 1 && resp.Is(args[0], "idmpauto"):
		n, name = 2, "IDMPAUTO"
	default:
		return 0, nil
	}
	switch {
	case len(o.producer) > 0:
		return 0, resp.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0:
		return 0, resp.Error("ERR syntax error, " + name + " requires a non-empty producer ID")
	case len(args[n-1]) == 0:
		return 0, resp.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
	case n == 3:
		o.messageID = args[2]
	}
	o.producer = args[1]
	return n, nil
}

// appendContentID appends a 128-bit hash of fields and values, which ignores the order of the pairs.
// It is stored, so it must not change.
func appendContentID(dst []byte, fields [][]byte) []byte {
	var sum xxh3.Uint128
	for i := 0; i < len(fields); i += 2 {
		pair := xxh3.Hash128Seed(fields[i+1], xxh3.Hash(fields[i]))
		sum.Hi, sum.Lo = sum.Hi+pair.Hi, sum.Lo+pair.Lo
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, sum.Lo), sum.Hi)
}

// addOnce is XADD for a message that may be a duplicate, which gets the ID of its first entry.
func (a *xaddArgs) addOnce(c *Context, s *stream.Stream) error {
	producer, messageID := a.idempotency.producer, a.idempotency.messageID
	if len(messageID) == 0 {
		messageID = appendContentID(make([]byte, 0, 16), a.fields)
	}
	x := s.EnableIdempotency()
	id, isDuplicate := x.Find(producer, messageID, c.Now)
	if c.changedQuietly(c.Args[1]); isDuplicate && !a.autoMs { // the source's receipt had expired
		_, err := a.addEntry(c, s)
		return err
	} else if isDuplicate {
		x.DuplicateCount++
		c.streamID(id)
		return nil
	}
	id, err := a.addEntry(c, s)
	if err == nil {
		x.Record(producer, stream.Receipt{MessageID: string(messageID), EntryID: id})
		x.AddedCount++
		c.changedQuietly(c.Args[1])
	}
	return err
}

// parseSetting parses one value of XCFGSET into setting, which is 0 until then.
func parseSetting(setting *int64, arg []byte, name string, limit int64, unit string) (err error) {
	if *setting != 0 {
		return resp.Error("ERR " + name + " specified multiple times")
	}
	if *setting, err = parseInt(arg); err == nil && (*setting < 1 || *setting > limit) {
		return resp.Error(fmt.Sprintf("ERR %s must be between 1 and %d %s", name, limit, unit))
	}
	return err
}

func xcfgset(c *Context) error {
	s, err := edit[*stream.Stream](c, c.Args[1])
	if err == nil && s == nil {
		return ErrNoSuchKey
	}
	var given stream.IdempotencySettings
	for args := c.Args[2:]; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) > 1 && resp.Is(args[0], "idmp-duration"):
			err = parseSetting(&given.Seconds, args[1], "IDMP-DURATION", stream.MaxIdempotencySeconds, "seconds")
		case len(args) > 1 && resp.Is(args[0], "idmp-maxsize"):
			err = parseSetting(&given.Size, args[1], "IDMP-MAXSIZE", stream.MaxIdempotencySize, "entries")
		default:
			return resp.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	if len(c.Args) == 2 {
		return resp.Error("ERR At least one parameter must be specified")
	}
	x := s.EnableIdempotency()
	x.Configure(stream.IdempotencySettings{Seconds: cmp.Or(given.Seconds, x.Settings.Seconds), Size: cmp.Or(given.Size, x.Settings.Size)})
	c.changedQuietly(c.Args[1])
	c.OK()
	return nil
}
