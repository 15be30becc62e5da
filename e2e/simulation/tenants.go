package simulation

import (
	"fmt"
	"slices"
	"strconv"
)

// FirstTenantSeed is the lowest seed with tenants. From it on, every odd seed has them.
const FirstTenantSeed = 3_000_000

// tenantRoles are the actors that use only their own database, and so can log in as its tenant.
var tenantRoles = []string{"producer", "consumer", "writer", "scripter", "counter", "waiter", "pusher"}

func makeTenantName(database int) string { return fmt.Sprint("tenant", database) }

// createTenants adds a user for each numbered database of drawDatabase. Their rules are
// then changed throughout the faults, in ways that must deny none of the workloads' commands.
func (s *scenario) createTenants(director *actor) {
	const databaseCount = 3
	for database := 1; database <= databaseCount; database++ {
		director.executeUntilAnswered("ACL", "SETUSER", makeTenantName(database), "on", ">"+password, "+@all", "~*", "db="+strconv.Itoa(database))
	}
	s.startActor("administrator", 0, func(a *actor) {
		for a.awaitStep() {
			name := makeTenantName(1 + s.world.Rand.IntN(databaseCount))
			change := newCall("ACL", "SETUSER", name, "resetkeys", s.world.Choose("~*", "%RW~*"), s.world.Choose("+geoadd", "-geoadd"))
			change.expectedError = "ERR" // while etcd is down
			if a.execute(change); change.hasSucceeded() {
				s.cover("tenant's rules changed")
			}
		}
	})
}

// assignUser returns the user that an actor logs in as.
func (s *scenario) assignUser(role string, database int) string {
	if s.hasTenants && database > 0 && slices.Contains(tenantRoles, role) {
		s.cover("tenant logged in")
		return makeTenantName(database)
	}
	return "default"
}
