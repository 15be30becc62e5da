package cluster

import (
	"testing"

	"sluice/e2e/harness"
)

func testTenantTracking(t *testing.T, f tenantFixture) {
	f.mail.Do("HELLO", "3")
	f.mail.Expect("-ERR The client ID you want redirect to does not exist", "CLIENT", "TRACKING", "ON", "REDIRECT", f.shop.Do("CLIENT", "ID").Text)
	f.mail.Expect("+OK", "CLIENT", "TRACKING", "ON", "BCAST")
	f.shop.Expect("+OK", "SET", "of-shop", "")
	f.shop.Expect("+OK", "FLUSHDB")
	for _, key := range []string{"first", "second"} { // the other tenant's shard has had time to send its frames
		dialAs(f.otherProxy, "mail").Expect("+OK", "SET", key, "")
		f.mail.ExpectReply(`>["invalidate", ["` + key + `"]]`)
	}
	f.mail.Expect("+OK", "CLIENT", "TRACKING", "OFF")
	f.mail.Expect("+OK", "FLUSHDB")
}

func testTenantMonitor(t *testing.T, f tenantFixture) {
	f.mail.Expect(noDatabasePermission, "CLIENT", "PAUSE", "1")
	neighbor, admin := dialAs(f.otherProxy, "mail"), f.proxy.Dial()
	f.mail.Expect("+OK", "MONITOR")
	admin.Expect("+OK", "MONITOR")
	f.shop.Do("EVAL", "return redis.call('get', 'of-shop')", "0")
	harness.ExpectIn(t, admin.Receive().Text, `"EVAL"`)
	harness.ExpectIn(t, admin.Receive().Text, `[4 lua] "get" "of-shop"`)
	neighbor.Do("GET", "of-mail")
	harness.ExpectIn(t, f.mail.Receive().Text, `"GET" "of-mail"`)
	f.mail.Close()
	admin.Close()
}
