package engine

import (
	"strconv"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/wire/link"
)

// configureNotifications applies notify-keyspace-events.
func (x *executor) configureNotifications(settings slot.Settings) {
	classes, _ := command.ParseEventClasses([]byte(settings.Values[command.EventsSetting])) // the proxy has validated it
	if classes&(command.KeyspaceChannels|command.KeyeventChannels) == 0 {
		classes = 0
	}
	x.EventClasses, x.OnEvent, x.Keyspace.OnCreate = classes, x.notifyOfCommand, nil
	x.engine.updateExpiryDelay()
	if classes&command.NewKeyEvents != 0 {
		x.Keyspace.OnCreate = func(id slot.ID, key []byte) { x.notify(command.NewKeyEvents, "new", id, key) }
	}
}

// updateExpiryDelay has keys expire promptly while a client may be told.
func (e *Engine) updateExpiryDelay() {
	e.keys.ExpiresPromptly = e.executor.EventClasses&command.ExpiredEvents != 0 || e.tracking.isActive
}

// Notifies reports whether any request may publish a keyspace event.
func (e *Engine) Notifies() bool { return e.executor.EventClasses != 0 }

func (x *executor) notifyOfCommand(class command.EventClasses, event string, key []byte) {
	if class == command.KeyMissEvents {
		x.changed = true // so that a resent read does not publish twice
	}
	x.notify(class, event, x.slotID, key)
}

// notify publishes a keyspace event if its class is enabled. The messages join the
// journal batch of the change, so replay, which repeats the change, publishes nothing.
func (x *executor) notify(class command.EventClasses, event string, id slot.ID, key []byte) {
	if x.EventClasses&class == 0 || x.Keyspace.Replaying {
		return
	}
	if x.EventClasses&command.KeyspaceChannels != 0 {
		text := append(appendEventChannelPrefix(x.eventText, "__keyspace@", id), key...)
		x.publishEvent(append(text, event...), len(text), id)
	}
	if x.EventClasses&command.KeyeventChannels != 0 {
		text := append(appendEventChannelPrefix(x.eventText, "__keyevent@", id), event...)
		x.publishEvent(append(text, key...), len(text), id)
	}
}

func appendEventChannelPrefix(dst []byte, kind string, id slot.ID) []byte {
	return append(strconv.AppendInt(append(dst, kind...), int64(id.Database()), 10), "__:"...)
}

// publishEvent takes the channel and then the payload in text. The tenants of the slot's database each get a copy.
func (x *executor) publishEvent(text []byte, channelLength int, id slot.ID) {
	x.engine.publisher.addMessage(link.Channels, text[:channelLength], text[channelLength:])
	for _, user := range x.engine.access.users.ListTenants(id.Database()) {
		x.engine.publisher.addMessage(link.Channels, user.QualifyChannel(&x.engine.access.channel, text[:channelLength]), text[channelLength:])
	}
	x.eventText = record.Recycle(text)
}

// onHashExpired follows the calls of onExpireFields for one hash.
func (x *executor) onHashExpired(id slot.ID, key []byte, isDeleted bool) {
	x.engine.tracking.invalidate(id, key, 0)
	if x.notify(command.HashEvents, "hexpired", id, key); isDeleted {
		x.notify(command.GenericEvents, "del", id, key)
	}
}

// isExpiryPostponed reports whether expired keys must stay for now, because the
// subscribers from before a restart would miss their events.
func (e *Engine) isExpiryPostponed() bool { return e.Notifies() && e.config.Hub.AwaitsSubscribers() }
