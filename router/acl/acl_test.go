package acl

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/auth"
)

// A fixture is a policy with the settings that its users come from.
type fixture struct {
	Policy
	t      testing.TB
	values map[string]string
	lastID uint64
}

func newFixture(t testing.TB, clusterPasswords ...string) *fixture {
	return &fixture{Policy: Policy{Password: auth.NewPassword(clusterPasswords...), Users: NewUsers()}, t: t, values: map[string]string{}}
}

func (f *fixture) trySetUser(name, rules string) error {
	f.lastID++
	err := f.SetUser(f.values, name, strings.Fields(rules), f.lastID)
	f.Users.Update(slot.Settings{Values: f.values})
	return err
}

func (f *fixture) setUser(name, rules string) *User {
	f.t.Helper()
	if err := f.trySetUser(name, rules); err != nil {
		f.t.Fatal(err)
	}
	return f.Users.Find([]byte(name))
}

func parseRequest(line string) (*command.Command, [][]byte) {
	args := bytes.Fields([]byte(line))
	cmd, _ := command.Lookup(args)
	return cmd, args
}

// The expected texts are those of Valkey 9.1, without its alldbs and for 1,024 databases.
func TestDatabaseRules(t *testing.T) {
	for rules, expected := range map[string]string{
		"db=3,1,3":                "resetchannels db=1,3 -@all",
		"DB=2 ALLDBS db=01":       "resetchannels db=1 -@all",
		"db=1 resetdbs":           "resetchannels resetdbs -@all",
		"db=1 reset":              "resetchannels -@all",
		"(+get ~a db=2)":          "-@all (~a resetchannels db=2 -@all +get)",
		"db=":                     "'db=': Syntax error",
		"db=1,":                   "'db=1,': Syntax error",
		"db=x":                    "'db=x': Syntax error",
		"db=-1":                   "The provided database ID is out of range",
		"db=1024":                 "The provided database ID is out of range",
		"db=99999999999999999999": "The provided database ID is out of range",
	} {
		f := newFixture(t)
		var got string
		if err := f.trySetUser("u", rules); err != nil {
			got = err.Error()
		} else {
			got = f.DescribeUser(f.Users.Find([]byte("u")))
		}
		if !strings.HasSuffix(got, expected) {
			t.Errorf("%s: got %q, expected it to end with %q", rules, got, expected)
		}
	}
}

func TestDatabasePermissions(t *testing.T) {
	const everything = "+@all ~* &* "
	for _, c := range []struct {
		rules           string
		database        int
		allowed, denied string
	}{
		{everything + "db=1,2", 0, "PING;INFO;PUBLISH a b;MULTI;SELECT 1;SELECT x;SELECT 9999;CLIENT LIST;CONFIG GET a", "GET a;DBSIZE;SCAN 0;EVAL x 0;WATCH a;SELECT 0"},
		{everything + "db=1,2", 1, "GET a;FLUSHDB;COPY a b DB 2;SCRIPT KILL", "COPY a b REPLACE DB 3;FLUSHALL;SCRIPT FLUSH;SELECT 3"},
		{everything + "db=3", 3, "SELECT 0;SELECT 3;SCRIPT FLUSH;ACL WHOAMI;ACL LOG", "SELECT 1;ACL SETUSER u alldbs;ACL DELUSER a;ACL LIST;ACL GETUSER a;CONFIG RESETSTAT"},
		{everything + "db=3 (+get ~shared)", 4, "GET shared", "FLUSHALL;ACL SETUSER u"},
		{"(" + everything + "db=3)", 3, "GET a", "CLIENT LIST;SLOWLOG GET;SCRIPT FLUSH;FLUSHALL"},
		{everything + "resetdbs", 0, "PING", "GET a;SELECT 0"},
	} {
		user := newFixture(t).setUser("u", c.rules)
		for requests, isAllowed := range map[string]bool{c.allowed: true, c.denied: false} {
			for request := range strings.SplitSeq(requests, ";") {
				cmd, args := parseRequest(request)
				if denial := user.Check(cmd, args, c.database); (denial == nil) != isAllowed {
					t.Errorf("%s, in database %d: %s got %v", c.rules, c.database, request, denial)
				}
			}
		}
	}
}

func TestLoginFollowsTheHomeDatabase(t *testing.T) {
	f := newFixture(t)
	f.setUser("three", "on nopass +@all db=3")
	f.setUser("four", "on nopass +@all db=4")
	login := f.NewLogin()
	for _, step := range []struct {
		request  string
		expected uint16
	}{
		{"AUTH three x", 3}, {"SELECT 0", 3}, {"AUTH four x", 4}, {"AUTH default x", 0},
		{"SELECT 7", 7}, {"AUTH three x", 3}, {"SELECT 3", 3}, {"AUTH default x", 3},
	} {
		var err error
		if cmd, args := parseRequest(step.request); cmd == cmdSelect {
			err = login.Select(args)
		} else {
			err = login.Auth(&f.Policy, args)
		}
		if err != nil || login.Database != step.expected {
			t.Fatalf("after %s: database %d and error %v, expected database %d", step.request, login.Database, err, step.expected)
		}
	}
}

func TestDefaultUserKeepsTheClusterPassword(t *testing.T) {
	f := newFixture(t, "cluster")
	canLogIn := func(password string) bool {
		login := f.NewLogin()
		return login.Auth(&f.Policy, [][]byte{[]byte("AUTH"), []byte(password)}) == nil
	}
	if f.trySetUser("default", "NOPASS") == nil {
		t.Error("nopass was accepted")
	}
	if f.setUser("default", "-keys"); f.NewLogin().Authenticated || canLogIn("other") || !canLogIn("cluster") {
		t.Error("a rule for commands changed who may log in")
	}
	if f.setUser("default", "resetpass >other"); !canLogIn("other") || !canLogIn("cluster") {
		t.Error("expected both passwords to be accepted")
	}
	if f.setUser("default", "off"); canLogIn("cluster") {
		t.Error("a disabled user logged in")
	}
}

func TestARecreatedUserIsAnotherUser(t *testing.T) {
	f := newFixture(t)
	first := f.setUser("u", "on +@all")
	firstID := first.ID
	if changed := f.setUser("u", "~*"); changed != first || first.ID != firstID {
		t.Error("a change replaced the user")
	}
	DeleteUsers(f.values, "u") // no Update sees this state
	if second := f.setUser("u", "on +@all ~*"); !first.IsDeleted() || second.IsDeleted() || !f.Users.FindByID(firstID).IsDeleted() {
		t.Error("expected only the first user to be deleted")
	}
}

func TestRuleCountIsBounded(t *testing.T) {
	f := newFixture(t)
	selectors := strings.Repeat("() ", maxRuleCount/3)
	if f.setUser("u", selectors); f.trySetUser("u", selectors) == nil {
		t.Errorf("a user has more than %d rules", maxRuleCount)
	}
}

func TestAllowedRequestsAllocateNothing(t *testing.T) {
	user := newFixture(t).setUser("u", "(+get ~x) +@all -@dangerous ~job:* %R~config &news* db=3")
	for _, request := range []string{"GET config", "SET job:1 v GET", "BLPOP job:a job:b 0", "EVALSHA x 1 job:a", "PUBLISH news x", "SELECT 0"} {
		cmd, args := parseRequest(request)
		var denial *Denial
		if count := testing.AllocsPerRun(10, func() { denial = user.Check(cmd, args, 3) }); count > 0 || denial != nil {
			t.Errorf("%s: %v allocations, denial %v", request, count, denial)
		}
	}
}

// FuzzStoredUser checks that a user is the same after it has been stored, and that no request makes its check panic.
func FuzzStoredUser(f *testing.F) {
	f.Add("on;>a;%RW~*;~b;+@read;-get;+select|0;(~a) +get db=1);db=2,1", "zunionstore a 2 b")
	f.Add("nopass;~\xff;&;+client;-client|id;-debug;+get|\xc3;resetdbs;();+@all", "xread streams a")
	f.Add("+@all;~a;&b", "subscribe")
	f.Fuzz(func(t *testing.T, rules, request string) {
		original := newUser("u", 7)
		if original.applyRules(strings.Split(rules, ";")) != nil {
			return
		}
		decoded, policy := decodeUser("u", original.encode()), new(Policy)
		if got, expected := policy.DescribeUser(decoded), policy.DescribeUser(original); got != expected {
			t.Fatalf("got %q, expected %q", got, expected)
		}
		for i, s := range original.selectors {
			if !reflect.DeepEqual(decoded.selectors[i].allowedCommands, s.allowedCommands) {
				t.Fatalf("selector %d allows other commands", i)
			}
		}
		if len(strings.Fields(request)) == 0 {
			return
		}
		if cmd, args := parseRequest(request); cmd != nil && !reflect.DeepEqual(decoded.Check(cmd, args, 1), original.Check(cmd, args, 1)) {
			t.Fatalf("%q gets another verdict", request)
		}
	})
}

func BenchmarkPermit(b *testing.B) {
	for name, rules := range map[string]string{"unrestricted": "~* &*", "tenant": "~* &* db=3", "pattern": "~job:* db=3"} {
		b.Run(name, func(b *testing.B) {
			login := Login{User: newFixture(b).setUser("u", "+@all "+rules), Database: 3, Authenticated: true}
			cmd, args := parseRequest("SET job:12345 value")
			for b.Loop() {
				if err := login.Permit(cmd, args); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
