package slot

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// MaxSettingsSize bounds the encoded settings, so that the map fits into one request to etcd.
const MaxSettingsSize = 1 << 20

// ErrSettingsSize refuses a change that would exceed MaxSettingsSize.
var ErrSettingsSize = fmt.Errorf("the cluster's users, functions and other settings would exceed their limit of %d bytes", MaxSettingsSize)

// Settings are what clients and operators set for the whole cluster. Each feature
// has a prefix for its keys. Keys and values may hold any bytes.
type Settings struct {
	Epoch  uint64            // of the map that last changed them
	Values map[string]string // shared between maps, and never modified
}

// ChangeSettings applies change to a copy of the values, as part of an update of the map.
func (m *Map) ChangeSettings(change func(values map[string]string) error) error {
	next := Settings{Epoch: m.Epoch, Values: map[string]string{}}
	maps.Copy(next.Values, m.Settings.Values)
	if err := change(next.Values); err != nil {
		return err
	}
	if len(next.Encode()) > MaxSettingsSize {
		return ErrSettingsSize
	}
	m.Settings = next
	return nil
}

// WithPrefix yields in order the keys that have a prefix, without it, and their values.
func (s Settings) WithPrefix(prefix string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, key := range slices.Sorted(maps.Keys(s.Values)) {
			if name, ok := strings.CutPrefix(key, prefix); ok && !yield(name, s.Values[key]) {
				return
			}
		}
	}
}

// storedSettings has bytes, since JSON's strings cannot hold invalid UTF-8. This is a stored format.
type storedSettings struct {
	Epoch uint64      `json:"epoch"`
	Pairs [][2][]byte `json:"pairs"`
}

// Encode returns the settings as JSON.
func (s Settings) Encode() []byte {
	stored := storedSettings{Epoch: s.Epoch}
	for key, value := range s.WithPrefix("") {
		stored.Pairs = append(stored.Pairs, [2][]byte{[]byte(key), []byte(value)})
	}
	encoded, _ := json.Marshal(stored) // numbers and bytes cannot fail to encode
	return encoded
}

// MarshalJSON implements json.Marshaler.
func (s Settings) MarshalJSON() ([]byte, error) { return s.Encode(), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Settings) UnmarshalJSON(encoded []byte) error {
	var stored storedSettings
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return err
	}
	*s = Settings{Epoch: stored.Epoch, Values: make(map[string]string, len(stored.Pairs))}
	for _, pair := range stored.Pairs {
		s.Values[string(pair[0])] = string(pair[1])
	}
	return nil
}
