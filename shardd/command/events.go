package command

import "sluice/router/command"

// Short names for the classes of keyspace events.
const (
	genericEvent   = command.GenericEvents
	stringEvent    = command.StringEvents
	listEvent      = command.ListEvents
	setEvent       = command.SetEvents
	hashEvent      = command.HashEvents
	sortedSetEvent = command.SortedSetEvents
	streamEvent    = command.StreamEvents
)

// notify emits a keyspace event. It precedes changed, which emits the del of a collection that became empty.
func (c *Context) notify(class command.EventClasses, event string, key []byte) {
	if c.EventClasses&class != 0 {
		c.OnEvent(class, event, key)
	}
}

// notifyRecreated emits new for a key that Redis deletes and adds again, where the slot overwrites it.
// It precedes the write.
func (c *Context) notifyRecreated(key []byte) {
	if c.EventClasses&command.NewKeyEvents != 0 && c.has(key) {
		c.OnEvent(command.NewKeyEvents, "new", key)
	}
}
