package command

import (
	"errors"
	"math"
	"strconv"

	"sluice/shardd/rdb"
	"sluice/shardd/store"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"dump": dump, "restore": restore, "restore-asking": restore})
}

func dump(c *Context) error {
	item, found := c.find(c.Args[1])
	if !found {
		c.Null()
		return nil
	}
	if item.Value != nil && item.Value.Size() > 2*resp.MaxGathered {
		return resp.ErrHugeGather
	}
	// The payload is encoded in place, and its header follows once its length is known.
	start := c.Mark()
	c.Buf = c.payloads.AppendPayload(c.Buf, item)
	size := c.Mark() - start
	if size > resp.MaxGathered {
		return resp.ErrHugeGather
	}
	c.Buf = append(c.Buf, "\r\n"...)
	c.correct(Guess{start, start}, func() { c.Buf = append(strconv.AppendInt(append(c.Buf, '$'), int64(size), 10), "\r\n"...) })
	return nil
}

type restoreOptions struct {
	replace, isAbsolute, hasIdleTime, hasFrequency bool

	idleSeconds, frequency int64
}

func (o *restoreOptions) parse(args [][]byte) (err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch option, more := args[0], len(args) > 1; {
		case resp.Is(option, "replace"):
			o.replace = true
		case resp.Is(option, "absttl"):
			o.isAbsolute = true
		case more && resp.Is(option, "idletime") && !o.hasFrequency:
			o.hasIdleTime, args = true, args[1:]
			o.idleSeconds, err = parseNonNegative(args[0], resp.Error("ERR Invalid IDLETIME value, must be >= 0"))
		case more && resp.Is(option, "freq") && !o.hasIdleTime:
			const errFrequency resp.Error = "ERR Invalid FREQ value, must be >= 0 and <= 255"
			o.hasFrequency, args = true, args[1:]
			if o.frequency, err = parseNonNegative(args[0], errFrequency); o.frequency > math.MaxUint8 {
				return errFrequency
			}
		default:
			return resp.ErrSyntax
		}
	}
	return err
}

func restore(c *Context) error {
	o := restoreOptions{frequency: store.InitialFrequency}
	if err := o.parse(c.Args[4:]); err != nil {
		return err
	}
	key := c.Args[1]
	if !o.replace && c.has(key) {
		return resp.Error("BUSYKEY Target key name already exists.")
	}
	expires, err := parseNonNegative(c.Args[2], resp.Error("ERR Invalid TTL value, must be >= 0"))
	if err != nil {
		return err
	}
	item, err := c.payloads.DecodePayload(c.Args[3])
	if errors.Is(err, rdb.ErrFooter) {
		return resp.Error("ERR DUMP payload version or checksum are wrong")
	} else if err != nil {
		return resp.Error("ERR Bad data format")
	}
	if expires != 0 && !o.isAbsolute {
		expires += c.Now // as in Redis, an overflow gives a time in the past
	}
	if expires != 0 && c.isDue(expires) {
		c.deleteKey(key)
	} else {
		item.Expires = expires
		c.storeItem(key, item, "restore")
	}
	c.Slot.SetAccess(key, store.Access{IdleMillis: 1000 * min(o.idleSeconds, math.MaxInt32), Frequency: uint8(o.frequency)})
	c.OK()
	return nil
}
