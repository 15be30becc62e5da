package acl

import (
	"bytes"

	"sluice/wire/resp"
)

// Each tenant has its own channels. On links and in the tables of subscriptions, their
// names and patterns are qualified with channelMarker, the tenant and a NUL. Other users' have no prefix.
const channelMarker = "\x00tenant:"

func makeChannelPrefix(tenant string) []byte { return []byte(channelMarker + tenant + "\x00") }

// QualifyChannel returns the qualified form of one of the user's channels or patterns.
// It uses the memory of buffer, unless it returns name itself.
func (u *User) QualifyChannel(buffer *[]byte, name []byte) []byte {
	const maxKeptCapacity = 4 << 10
	if u.channelPrefix == nil {
		return name
	}
	qualified := append(append((*buffer)[:0], u.channelPrefix...), name...)
	if cap(qualified) <= maxKeptCapacity {
		*buffer = qualified
	}
	return qualified
}

// UnqualifyOwnChannel is the inverse of QualifyChannel.
func (u *User) UnqualifyOwnChannel(qualified []byte) []byte {
	return bytes.TrimPrefix(qualified, u.channelPrefix)
}

// UnqualifyChannel returns the name that clients know a qualified channel or pattern by.
func UnqualifyChannel(qualified []byte) []byte { return qualified[getPrefixLength(qualified):] }

func getPrefixLength(qualified []byte) int {
	if len(qualified) <= len(channelMarker) || string(qualified[:len(channelMarker)]) != channelMarker {
		return 0
	}
	if end := bytes.IndexByte(qualified[len(channelMarker):], 0); end >= 0 {
		return len(channelMarker) + end + 1
	}
	return 0
}

// MatchChannel reports whether a qualified pattern matches a qualified channel of the same tenant.
func MatchChannel(pattern, channel []byte) bool {
	length := getPrefixLength(channel)
	return getPrefixLength(pattern) == length && bytes.Equal(pattern[:length], channel[:length]) &&
		resp.Match(pattern[length:], channel[length:])
}

// OwnsChannel reports whether a qualified channel or pattern is among those of the user's tenant, or of all who are no tenant.
func (u *User) OwnsChannel(qualified []byte) bool {
	return bytes.Equal(qualified[:getPrefixLength(qualified)], u.channelPrefix)
}

// CanStaySubscribed reports whether the user may have a subscription to a qualified channel or pattern.
func (u *User) CanStaySubscribed(qualified []byte, isPattern bool) bool {
	for i := range u.selectors {
		if u.selectors[i].hasChannel(UnqualifyChannel(qualified), isPattern) {
			return u.OwnsChannel(qualified)
		}
	}
	return false
}
