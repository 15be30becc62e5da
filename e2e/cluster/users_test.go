package cluster

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const noDatabasePermission = "-NOPERM No permissions to access database"

// addTenant creates a user with all permissions on databases, whose password is its name with "-secret".
func addTenant(admin *harness.Client, name, databases string) {
	admin.Expect("+OK", "ACL", "SETUSER", name, "on", ">"+name+"-secret", "+@all", "~*", "&*", "db="+databases)
}

func dialAs(server *harness.Server, name string) *harness.Client {
	client := server.Dial()
	client.Expect("+OK", "AUTH", name, name+"-secret")
	return client
}

func expectDisconnected(t *testing.T, client *harness.Client) {
	t.Helper()
	if reply, err := client.TryReceive(); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v and error %v, expected a closed connection", reply, err)
	}
}

func TestUsersHoldOnEveryProxyAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2)
	other, admin := c.AddProxy(), onDatabase(c.Server, 3)
	addTenant(admin, "mail", "3")
	admin.Expect("+OK", "ACL", "SETUSER", "mail", "-del")
	expectRules := func(server *harness.Server) {
		t.Helper()
		mail := dialAs(server, "mail")
		mail.Expect("-NOPERM User mail has no permissions to run the 'del' command", "DEL", "k")
		mail.Expect("-ERR ACL failure in script: User mail has no permissions to run the 'del' command", "EVAL", "return redis.pcall('del', 'k')", "0")
		mail.Expect("+OK", "MSET", "a", "1", "b", "2")
		mail.Expect("0", "SORT", "none", "BY", "weight:*", "STORE", "sorted")
	}
	expectRules(other)
	harness.ExpectIn(t, admin.Do("ACL", "LOG").String(), `"lua"`, `"toplevel"`, "user=mail")
	if info := admin.Info("stats"); info["acl_access_denied_cmd"] != "2" {
		t.Errorf("acl_access_denied_cmd is %s, expected 2", info["acl_access_denied_cmd"])
	}

	t.Log("after a restart of every process")
	for _, process := range []*harness.Process{other.Process, c.Shards["1"].Process, c.Shards["2"].Process, c.Control} {
		process.Kill()
	}
	for _, process := range []*harness.Process{c.Control, c.Shards["1"].Process, c.Shards["2"].Process, other.Process} {
		process.Restart()
	}
	other.Await("the proxy listens", func() bool { return harness.Listening(other.Addr) && other.Dial().Do("PING").Text == "PONG" })
	expectRules(other)

	t.Log("a deleted user's waiters take no job")
	waiters := []*harness.Client{dialAs(c.Server, "mail"), dialAs(other, "mail")}
	waiters[0].Send("BLPOP", "jobs", "0")
	waiters[1].Send("BLMOVE", "jobs", "taken", "LEFT", "LEFT", "0")
	admin.AwaitBlocked(2)
	harness.WaitUntil(t, "etcd to take the deletion", func() bool { return !admin.Do("ACL", "DELUSER", "mail").IsError() })
	admin.Expect("2", "RPUSH", "jobs", "a", "b")
	admin.Expect(`["a", "b"]`, "LRANGE", "jobs", "0", "-1")
	for _, waiter := range waiters {
		expectDisconnected(t, waiter)
	}
}

func TestAUsersPasswordOpensOnlyProxies(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, "SLUICE_PASSWORD=default-secret").Up("--shards", "1")
	admin := dialAs(c.Server, "default")
	admin.Expect("+OK", "ACL", "SETUSER", "root", "on", ">root-secret", "+@all", "~*", "&*")
	admin.Expect("+OK", "ACL", "SETUSER", "default", ">root-secret")
	const wrongPassword = "-WRONGPASS invalid username-password pair or user is disabled."
	shard := harness.Dial(t, c.Status().Shard("1").Addr)
	shard.Expect(wrongPassword, "AUTH", "root", "root-secret")
	shard.Expect(wrongPassword, "AUTH", "root-secret")
	admin.Expect("-ERR the cluster has a password, so the default user cannot be nopass", "ACL", "SETUSER", "default", "nopass")

	t.Log("a lockout can be repaired")
	admin.Expect("+OK", "ACL", "SETUSER", "default", "reset")
	c.Dial().Expect(wrongPassword, "AUTH", "default-secret")
	shard.Expect("+OK", "AUTH", "default-secret")
	shard.Expect("0", "EVAL", "return redis.call('exists', KEYS[1])", "1", "k")
	c.MustRun("reset-default-user")
	harness.WaitUntil(t, "the default user to be enabled", func() bool { return !c.Dial().Do("AUTH", "default-secret").IsError() })
	dialAs(c.Server, "default").Expect(`["default", "root"]`, "ACL", "USERS")
	c.Dial().Expect("-NOAUTH Authentication required.", "PING")
}
