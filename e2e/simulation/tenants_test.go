package simulation

import "testing"

func TestSeedsWithTenants(t *testing.T) {
	const seedCount = 25
	loginCount, changeCount := 0, 0
	for i := range uint64(seedCount) {
		coverage := runSeed(t, FirstTenantSeed+2*i+1).Coverage
		loginCount, changeCount = loginCount+coverage["tenant logged in"], changeCount+coverage["tenant's rules changed"]
	}
	if loginCount == 0 || changeCount == 0 {
		t.Errorf("%d tenants logged in and %d changes of rules succeeded, expected some of each", loginCount, changeCount)
	}
}
