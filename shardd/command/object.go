package command

import (
	"sluice/router/slot"
	"sluice/wire/resp"
)

const (
	policySwitchNote = "Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

	errNoFrequency resp.Error = "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " + policySwitchNote
	errNoIdleTime  resp.Error = "ERR An LFU maxmemory policy is selected, idle time not tracked. " + policySwitchNote
	errNoPolicy    resp.Error = "ERR idle time is tracked only in a database with an eviction policy: see sluice db --eviction"
)

func init() {
	register(map[string]Handler{"object|freq": getObjectFrequency, "object|idletime": getObjectIdleTime})
}

func getObjectFrequency(c *Context) error {
	access, found := c.Slot.GetAccess(c.Args[2])
	switch c.countReadQuietly(found); {
	case !found:
		c.Null()
	case !c.Keyspace.GetEvictionPolicy(c.Slot.ID.Database()).IsLFU():
		return errNoFrequency
	default:
		c.Int(int64(access.Frequency))
	}
	return nil
}

func getObjectIdleTime(c *Context) error {
	access, found := c.Slot.GetAccess(c.Args[2])
	c.countReadQuietly(found)
	switch policy := c.Keyspace.GetEvictionPolicy(c.Slot.ID.Database()); {
	case !found:
		c.Null()
	case policy == slot.NoEviction:
		return errNoPolicy
	case policy.IsLFU():
		return errNoIdleTime
	default:
		c.Int(access.IdleMillis / 1000)
	}
	return nil
}
