package command

import (
	"strings"

	"sluice/wire/resp"
)

// EventsSetting is the key of notify-keyspace-events in the cluster's settings.
const EventsSetting = "config/notify-keyspace-events"

// EventClasses is a value of notify-keyspace-events: which keyspace events are published, and on which channels.
type EventClasses uint16

// The classes, in the order of eventClassLetters.
const (
	GenericEvents EventClasses = 1 << iota
	StringEvents
	ListEvents
	SetEvents
	HashEvents
	SortedSetEvents
	ExpiredEvents
	EvictedEvents
	StreamEvents
	moduleEvents
	NewKeyEvents
	KeyspaceChannels
	KeyeventChannels
	KeyMissEvents

	allEvents = NewKeyEvents - 1 // the letter A
)

const eventClassLetters = "g$lshzxetdnKEm"

// ParseEventClasses parses a value of notify-keyspace-events, which ends at a NUL as in Redis.
func ParseEventClasses(text []byte) (classes EventClasses, ok bool) {
	for _, letter := range resp.BeforeNUL(text) {
		switch index := strings.IndexByte(eventClassLetters, letter); {
		case letter == 'A':
			classes |= allEvents
		case index < 0:
			return 0, false
		default:
			classes |= 1 << index
		}
	}
	return classes, true
}

// String returns the canonical text of CONFIG GET. As in Redis 7.4, that omits n next to A.
func (classes EventClasses) String() string {
	var text []byte
	if classes&allEvents == allEvents {
		text, classes = append(text, 'A'), classes&^(allEvents|NewKeyEvents)
	}
	for index := range len(eventClassLetters) {
		if classes&(1<<index) != 0 {
			text = append(text, eventClassLetters[index])
		}
	}
	return string(text)
}

// IsAdministrative reports whether the command has Redis's flag admin, which hides it from MONITOR.
func (c *Command) IsAdministrative() bool { return c.Is(admin) }

// WaitsInPause reports whether CLIENT PAUSE WRITE holds the command. For a script that depends on its flags.
func (c *Command) WaitsInPause() bool { return c.Is(Write|Publishes) || c.Name == "pfcount" }
