package cluster

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// tenantFixture has a connection of the default user, and one of each of two tenants, on different proxies.
type tenantFixture struct {
	proxy, otherProxy *harness.Server
	admin, mail, shop *harness.Client
}

func TestTenantsAreIsolated(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2, "--script-timeout", "10m")
	otherProxy, admin := c.AddProxy(), c.Dial()
	addTenant(admin, "mail", "3")
	addTenant(admin, "shop", "4")
	for _, test := range tenantTests {
		t.Log(test.name)
		test.run(t, tenantFixture{c.Server, otherProxy, admin, dialAs(c.Server, "mail"), dialAs(otherProxy, "shop")})
	}
}

var tenantTests = []struct {
	name string
	run  func(*testing.T, tenantFixture)
}{
	{"databases", testTenantDatabases},
	{"channels", testTenantChannels},
	{"notifications", testTenantNotifications},
	{"clients", testTenantClients},
	{"scripts", testTenantScripts},
	{"logs", testTenantLogs},
	{"tracking", testTenantTracking},
	{"monitor", testTenantMonitor},
}

func expectTransaction(t *testing.T, client *harness.Client, expected string, commands ...string) {
	t.Helper()
	client.Expect("+OK", "MULTI")
	for _, command := range commands {
		client.Do(strings.Fields(command)...)
	}
	if got := client.Do("EXEC").String(); got != expected {
		t.Errorf("%q: EXEC got %s, expected %s", commands, got, expected)
	}
}

func testTenantDatabases(t *testing.T, f tenantFixture) {
	f.mail.Expect("+OK", "SELECT", "0")
	f.mail.Expect("+OK", "MSET", "a", "mail", "b", "mail")
	f.shop.Expect("+OK", "SET", "a", "shop")
	f.admin.Expect("0", "DBSIZE")
	onDatabase(f.proxy, 3).Expect(`"mail"`, "GET", "a")
	f.mail.Expect("+RESET", "RESET")
	f.mail.Expect("0", "DBSIZE")
	f.mail.Do("HELLO", "2", "AUTH", "mail", "mail-secret")
	f.mail.Expect("+OK", "RENAME", "b", "c")
	f.mail.Expect("1", "COPY", "a", "copy", "DB", "0")
	f.mail.Expect(`"mail"`, "GET", "copy")
	f.admin.Expect("-CROSSSLOT Keys in request don't hash to the same slot", "COPY", "a", "b", "DB", "0")
	for _, request := range []string{"SELECT 4", "FLUSHALL", "COPY a a DB 4", "ACL SETUSER mail alldbs", "ACL DELUSER shop", "ACL LIST",
		"CONFIG RESETSTAT", "CONFIG SET notify-keyspace-events KEA", "FUNCTION FLUSH", "FUNCTION LOAD x", "FUNCTION LIST", "FUNCTION STATS",
		"BGSAVE", "LATENCY RESET", "MEMORY PURGE"} {
		f.mail.Expect(noDatabasePermission, strings.Fields(request)...)
	}
	f.mail.Expect("-ERR ACL failure in script: No permissions to access database", "EVAL", "return redis.pcall('flushall')", "0")
	f.mail.Expect(`"mail"`, "EVAL", "redis.call('select', 0) return redis.call('get', 'a')", "0")
	f.admin.Expect(`"probe"`, "FUNCTION", "LOAD", "#!lua name=probe\nredis.register_function('run', function(_, args) return redis.pcall(unpack(args)) end)")
	f.mail.Expect(`"mail"`, "FCALL", "run", "0", "GET", "a")
	f.mail.Expect("-ERR ACL failure in script: No permissions to access database", "FCALL", "run", "0", "SELECT", "4")
	expectTransaction(t, f.mail, `[+OK, "mail"]`, "SELECT 0", "GET a")
	expectTransaction(t, f.mail, "-EXECABORT Transaction discarded because of previous errors.", "SELECT 4", "GET a")
	for _, login := range []string{"AUTH shop shop-secret", "HELLO 2 AUTH shop shop-secret"} {
		for _, client := range []*harness.Client{f.mail, f.admin} {
			expectTransaction(t, client, "-EXECABORT Transaction discarded because of previous errors.", login, "SET a shop")
		}
	}
	expectTransaction(t, f.mail, `[+OK, "mail"]`, "AUTH mail mail-secret", "GET a")
	addTenant(f.admin, "both", "3,4")
	expectTransaction(t, dialAs(f.proxy, "both"), `[+OK, "shop"]`, "SELECT 4", "GET a")
	if keyspace := f.mail.Info("keyspace"); len(keyspace) != 1 || keyspace["db3"] == "" {
		t.Errorf("INFO keyspace has %v, expected only db3", keyspace)
	}
	f.mail.Expect("+OK", "FLUSHDB")
	f.shop.Expect(`"shop"`, "GET", "a")
}

func testTenantChannels(t *testing.T, f tenantFixture) {
	subscribers := map[string]*harness.Client{"mail": dialAs(f.otherProxy, "mail"), "shop": dialAs(f.otherProxy, "shop"), "admin": f.otherProxy.Dial()}
	for name, s := range subscribers {
		s.Expect(`["subscribe", "news", 1]`, "SUBSCRIBE", "news")
		s.Expect(`["psubscribe", "*", 2]`, "PSUBSCRIBE", "*")
		s.Expect(`["ssubscribe", "`+name+`", 1]`, "SSUBSCRIBE", name)
	}
	for name, publisher := range map[string]*harness.Client{"mail": f.mail, "shop": f.shop, "admin": f.admin} {
		publisher.Expect(`["news"]`, "PUBSUB", "CHANNELS", "n*")
		publisher.Expect(`["`+name+`"]`, "PUBSUB", "SHARDCHANNELS")
		publisher.Expect(`["news", 1]`, "PUBSUB", "NUMSUB", "news")
		publisher.Expect("1", "PUBSUB", "NUMPAT")
		publisher.Expect("2", "PUBLISH", "news", name)
		publisher.Expect("2", "EVAL", "return redis.call('publish', 'news', ARGV[1])", "0", name)
		expectTransaction(t, publisher, "[2]", "PUBLISH news "+name)
	}
	f.mail.Expect("1", "PUBLISH", "\x00tenant:4\x00news", "to mail's own pattern")
	for name, s := range subscribers {
		for range 3 {
			s.ExpectReply(`["message", "news", "` + name + `"]`)
			s.ExpectReply(`["pmessage", "*", "news", "` + name + `"]`)
		}
	}
	subscribers["shop"].Expect(`["unsubscribe", "news", 1]`, "UNSUBSCRIBE")
	f.shop.Expect(`["news", 0]`, "PUBSUB", "NUMSUB", "news")

	f.admin.Expect("+OK", "ACL", "SETUSER", "shop", "db=5")
	expectDisconnected(t, subscribers["shop"])
	f.shop.Expect(noDatabasePermission, "GET", "a")
	f.admin.Expect("+OK", "ACL", "SETUSER", "shop", "db=4")
}

func testTenantNotifications(_ *testing.T, f tenantFixture) {
	f.admin.Expect("+OK", "CONFIG", "SET", "notify-keyspace-events", "K$")
	mail, both, admin := dialAs(f.proxy, "mail"), dialAs(f.proxy, "both"), f.proxy.Dial()
	for _, subscriber := range []*harness.Client{mail, both, admin} {
		subscriber.Expect(`["psubscribe", "__key*", 1]`, "PSUBSCRIBE", "__key*")
	}
	expectEvent := func(channel string, subscribers ...*harness.Client) {
		for _, subscriber := range subscribers {
			subscriber.ExpectReply(`["pmessage", "__key*", "` + channel + `", "set"]`)
		}
	}
	f.shop.Expect("+OK", "SET", "order", "1")
	expectEvent("__keyspace@4__:order", both, admin)
	f.mail.Expect("+OK", "SET", "letter", "1")
	expectEvent("__keyspace@3__:letter", mail, both, admin)
	f.admin.Expect("+OK", "CONFIG", "SET", "notify-keyspace-events", "")
}

func testTenantClients(t *testing.T, f tenantFixture) {
	shopID := f.shop.Do("CLIENT", "ID").Text
	f.shop.Send("BLPOP", "jobs", "0")
	f.admin.AwaitBlocked(1)
	harness.ExpectIn(t, f.admin.Do("CLIENT", "LIST").Text, "user=mail", "user=shop", "user=default")
	if list := f.mail.Do("CLIENT", "LIST").Text; strings.Count(list, "user=mail") != strings.Count(list, "\n") || list == "" {
		t.Errorf("expected only mail's clients in:\n%s", list)
	}
	f.mail.Expect(`""`, "CLIENT", "LIST", "ID", shopID)
	f.mail.Expect("0", "CLIENT", "KILL", "ID", shopID)
	f.mail.Expect("-ERR No such user 'shop'", "CLIENT", "KILL", "USER", "shop")
	f.mail.Expect("0", "CLIENT", "UNBLOCK", shopID)
	dialAs(f.otherProxy, "mail").Expect("0", "CLIENT", "UNBLOCK", shopID)
	second := dialAs(f.otherProxy, "mail")
	f.mail.Do("CLIENT", "KILL", "TYPE", "normal")
	expectDisconnected(t, second)
	dialAs(f.proxy, "shop").Expect("1", "CLIENT", "UNBLOCK", shopID)
	f.shop.ExpectReply("nil[]")
}

func testTenantScripts(t *testing.T, f tenantFixture) {
	digest := f.shop.Do("SCRIPT", "LOAD", "return 7").Text
	for _, reload := range [][]string{{"SCRIPT", "LOAD", "return 7"}, {"EVAL", "return 7", "0"}} {
		f.mail.Expect("+OK", "SCRIPT", "FLUSH")
		f.mail.Expect("[0]", "SCRIPT", "EXISTS", digest)
		f.mail.Expect("-NOSCRIPT No matching script. Please use EVAL.", "EVALSHA", digest, "0")
		f.shop.Expect("7", "EVALSHA", digest, "0")
		f.admin.Expect("[1]", "SCRIPT", "EXISTS", digest)
		f.mail.Do(reload...)
		dialAs(f.otherProxy, "mail").Expect("7", "EVALSHA", digest, "0")
	}

	f.shop.Send("EVAL", "while true do end", "0")
	owner := dialAs(f.proxy, "shop")
	harness.WaitUntil(t, "the kill", func() bool {
		f.mail.Expect("-NOTBUSY No scripts in execution right now.", "SCRIPT", "KILL")
		return owner.Do("SCRIPT", "KILL").Text == "OK"
	})
	harness.ExpectIn(t, f.shop.Receive().Text, "killed by user")
}

func testTenantLogs(t *testing.T, f tenantFixture) {
	const slowScript = "for i = 1, tonumber(ARGV[1]) do end -- shop's"
	iterationCount := 1_000_000
	harness.WaitUntil(t, "a slow script", func() bool {
		f.shop.Do("EVAL", slowScript, "0", fmt.Sprint(iterationCount))
		iterationCount += iterationCount / 2
		return strings.Contains(f.shop.Do("SLOWLOG", "GET").String(), "shop's")
	})
	f.shop.Expect(noDatabasePermission, "SELECT", "777")
	for log, text := range map[string]string{"SLOWLOG GET": "shop's", "ACL LOG": `"777"`} {
		list := append(strings.Fields(log), "128")
		if got := f.mail.Do(list...).String(); strings.Contains(got, text) {
			t.Errorf("mail's %s has %s", log, got)
		}
		reset := strings.Fields(strings.TrimSuffix(log, " GET") + " RESET")
		f.mail.Expect("+OK", reset...)
		harness.ExpectIn(t, f.shop.Do(list...).String(), text)
		harness.ExpectIn(t, f.admin.Do(list...).String(), text)
		f.shop.Expect("+OK", reset...)
		if got := f.admin.Do(list...).String(); strings.Contains(got, text) {
			t.Errorf("after shop's reset, %s has %s", log, got)
		}
	}
}
