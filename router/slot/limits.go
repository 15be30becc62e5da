package slot

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// An EvictionPolicy says which keys a database gives up at its memory limit.
type EvictionPolicy uint8

// The policies, which are Redis's.
const (
	NoEviction EvictionPolicy = iota
	AllKeysLRU
	AllKeysLFU
	AllKeysRandom
	VolatileLRU
	VolatileLFU
	VolatileRandom
	VolatileTTL
)

var evictionPolicyNames = []string{
	"noeviction", "allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl",
}

// String returns the name that Redis has for the policy.
func (p EvictionPolicy) String() string { return evictionPolicyNames[p] }

// IsVolatile reports whether the policy evicts only keys that have an expiry.
func (p EvictionPolicy) IsVolatile() bool { return p >= VolatileLRU }

// IsLFU reports whether the policy evicts by frequency.
func (p EvictionPolicy) IsLFU() bool { return p == AllKeysLFU || p == VolatileLFU }

// MarshalText implements encoding.TextMarshaler.
func (p EvictionPolicy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *EvictionPolicy) UnmarshalText(name []byte) error {
	index := slices.Index(evictionPolicyNames, strings.ToLower(string(name)))
	if index < 0 {
		return fmt.Errorf("%q is not one of %s", name, strings.Join(evictionPolicyNames, ", "))
	}
	*p = EvictionPolicy(index)
	return nil
}

// Limits are a database's settings. Their JSON is a stored format.
type Limits struct {
	MaxMemory int64          `json:"max_memory"` // in bytes; 0 is no quota
	Eviction  EvictionPolicy `json:"eviction"`
}

const limitsPrefix = "database/"

// GetLimits returns a database's limits.
func (s Settings) GetLimits(db int) (limits Limits) {
	if encoded, found := s.Values[limitsPrefix+strconv.Itoa(db)]; found {
		_ = json.Unmarshal([]byte(encoded), &limits) // a policy of a later release evicts nothing
	}
	return limits
}

// AllLimits yields in order the databases that have limits.
func (s Settings) AllLimits() iter.Seq2[int, Limits] {
	return func(yield func(int, Limits) bool) {
		for db := range DatabaseCount {
			if limits := s.GetLimits(db); limits != (Limits{}) && !yield(db, limits) {
				return
			}
		}
	}
}

// ChangeLimits applies change to a database's limits, as part of an update of the map.
func (m *Map) ChangeLimits(db int, change func(*Limits)) error {
	key, limits := limitsPrefix+strconv.Itoa(db), m.Settings.GetLimits(db)
	change(&limits)
	return m.ChangeSettings(func(values map[string]string) error {
		encoded, err := json.Marshal(limits)
		if values[key] = string(encoded); limits == (Limits{}) {
			delete(values, key)
		}
		return err
	})
}
