package client

import (
	"strings"
	"testing"

	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/wire/link"
)

const tenantID = 7

// changeUsers changes the settings in the map, which must then be the next frame on every link.
func (f *fixture) changeUsers(change func(values map[string]string) error) {
	f.Helper()
	f.changeMap(func(m *slot.Map) {
		if err := m.ChangeSettings(change); err != nil {
			f.Fatal(err)
		}
	})
	for _, shard := range f.shards {
		shard.expectSettings()
	}
}

func (s *fakeShard) expectSettings() {
	s.Helper()
	s.expectFrame(link.KindShard, describeBody(makeSettingsFrame(s.slotMap.Settings).Body))
}

// connectTenant returns a client of a new user, which has a database on the first shard.
func (f *fixture) connectTenant() *fakeClient {
	f.Helper()
	f.changeUsers(func(values map[string]string) error {
		return new(acl.Policy).SetUser(values, "mail", strings.Fields("on nopass +@all ~* db=3"), tenantID)
	})
	c := f.connect("AUTH mail any")
	c.expectOutput("+OK")
	return c
}

func TestRulesPrecedeAResentRequest(t *testing.T) {
	f := newFixture(t)
	c, shard := f.connectTenant(), f.shards[0]
	c.send("BLPOP jobs 0")
	shard.expectWait("BLPOP jobs 0")
	shard.restart()
	shard.expectSettings()
	if wait := shard.expectWait("BLPOP jobs 0"); wait.User != tenantID || slot.ID(wait.Slot).Database() != 3 {
		t.Errorf("the wait has user %d and slot %d, expected user %d and database 3", wait.User, wait.Slot, tenantID)
	}
}

func TestAPopForADeletedUserIsRequeued(t *testing.T) {
	f := newFixture(t)
	c, shard := f.connectTenant(), f.shards[0]
	c.send("BLPOP b 0")
	wait := shard.expectWait("BLPOP b 0")
	f.changeUsers(func(values map[string]string) error {
		acl.DeleteUsers(values, "mail")
		return nil
	})
	shard.expectFrame(link.KindCancel, "")
	shard.send(makePop(wait, 1, "job"))
	shard.expectFrame(link.KindRequeue, "b job")
	c.expectClosedAfter("")
}

func TestAuthWaitsForTheFormerUsersRequests(t *testing.T) {
	f := newFixture(t)
	c, shard := f.connectTenant(), f.shards[0]
	c.send("GET b", "AUTH default any", "GET b")
	first := shard.expectCommand("GET b")
	shard.expectNothing()
	shard.answer(first, ":1")
	if second := shard.expectCommand("GET b"); first.User != tenantID || second.User != 0 || slot.ID(second.Slot).Database() != 0 {
		t.Errorf("the requests have the users %d and %d, and the second has slot %d", first.User, second.User, second.Slot)
	}
}
