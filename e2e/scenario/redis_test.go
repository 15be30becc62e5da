//go:build external

package scenario

import (
	"testing"

	"sluice/e2e/harness"
)

func TestExternalRedis(t *testing.T) {
	// Redis looks at timeouts only as often as --hz says.
	target{addrs: []string{harness.Redis(t, "--hz", "100").Addr}, redis: true}.run(t)
}
