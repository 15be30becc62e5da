// Package auth holds the cluster's password, for clients and links alike. All of a
// process shares one Password, so a reload reaches every event loop at once.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"sync/atomic"
)

// MaxValueCount is the number of values that a password has during a rotation.
const MaxValueCount = 2

// A Password has one valid value, or two during a rotation. A nil Password means
// that none is required. Its methods may be called from any goroutine.
type Password struct {
	values atomic.Pointer[[]string]
}

// NewPassword returns a password with the given values, or nil if there are none.
func NewPassword(values ...string) *Password {
	if len(values) == 0 {
		return nil
	}
	p := new(Password)
	p.Replace(values)
	return p
}

// Replace makes values the valid ones. They must not be empty, or change afterwards.
func (p *Password) Replace(values []string) { p.values.Store(&values) }

// Values returns the valid values, which are read-only. That of a nil Password is the empty string.
func (p *Password) Values() []string {
	if p == nil {
		return []string{""}
	}
	return *p.values.Load()
}

// Accepts reports whether given is valid, as anything is for a nil Password. It compares
// digests with every value, so that its duration reveals neither a length nor which matched.
func (p *Password) Accepts(given []byte) bool {
	givenDigest, matchCount := sha256.Sum256(given), 0
	for _, value := range p.Values() {
		digest := sha256.Sum256([]byte(value))
		matchCount += subtle.ConstantTimeCompare(givenDigest[:], digest[:])
	}
	return p == nil || matchCount > 0
}
