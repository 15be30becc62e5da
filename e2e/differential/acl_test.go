//go:build external

package differential

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/router/command"
)

var aclRules = strings.Split(`on;off;ON;nopass;resetpass;>a;>b;<a;>;#abc;!abc;reset;skip-sanitize-payload;sanitize-payload;clearselectors;;bad;`+
	`#ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb;!ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb;`+
	`+@all;+@all;allcommands;-@all;nocommands;+@read;+@write;-@write;-@dangerous;+@slow;-@fast;+@LIST;-@hash;+@pubsub;+@scripting;+@nosuch;`+
	`+get;-get;+SET;-del;+client;-client;+client|id;-client|kill;+xgroup|create;-xinfo;+select|0;+get|A;-select|0;+client|x;+get|;+client|id|x;+;`+
	`-debug;+cluster|slots;-config|rewrite;+nosuch;`+
	`~*;allkeys;resetkeys;resetkeys;resetkeys;~*1*;~*[a-m]*;%R~*;%W~*;%RW~*;%w~*2*;%r~*2*;%R~*0*;%;%R;%~a;%RR~a;%X~a;~;~a b;`+
	`&*;allchannels;resetchannels;resetchannels;&c*;&d;&;&a b;`+
	`(+@read ~*);(+@all %W~* &c*);(+set;~*1*);(on);( );(+get  ~a);(+nosuch);((+get))`, ";")

// A serverPair has a connection to Sluice and one to Redis for each name.
type serverPair struct {
	t             *testing.T
	sluice, redis *harness.Server
	clients       map[string][2]*harness.Client
}

func newServerPair(t *testing.T) *serverPair {
	return &serverPair{t, harness.Up(t, "--durability", "none").Server, harness.Redis(t), map[string][2]*harness.Client{}}
}

func (p *serverPair) getClients(name string) [2]*harness.Client {
	if _, exists := p.clients[name]; !exists {
		p.clients[name] = [2]*harness.Client{p.sluice.Dial(), p.redis.Dial()}
	}
	return p.clients[name]
}

// logDetails matches the values in ACL LOG that depend on the time or the connection.
var logDetails = regexp.MustCompile(`("age-seconds"|"entry-id"|"timestamp-[a-z-]+")[,:] [,"]?[\d.e-]+"?|"id=\d+ addr=[^"]* cmd=| redir=[^"]*"`)

func (p *serverPair) compareReplies(request any, clients [2]*harness.Client) {
	p.t.Helper()
	var texts [2]string
	for i, c := range clients {
		texts[i] = "closed"
		if reply, err := c.TryReceive(); err == nil {
			texts[i] = logDetails.ReplaceAllString(blankHello(reply).String(), "$1")
		}
	}
	if texts[0] != texts[1] {
		p.t.Fatalf("%.300q\nsluice: %s\n redis: %s", request, texts[0], texts[1])
	}
}

func (p *serverPair) compareCommand(args ...string) {
	p.t.Helper()
	clients := p.getClients("admin")
	clients[0].Send(args...)
	clients[1].Send(args...)
	p.compareReplies(args, clients)
}

func TestRandomACLRules(t *testing.T) {
	p := newServerPair(t)
	for _, seed := range seeds(t) {
		r, requests := rand.New(rand.NewPCG(seed, 0)), random.New(seed, "all", 3)
		for round := range 100 {
			args := []string{"ACL", "SETUSER", "u"}
			for range r.IntN(5) {
				args = append(args, aclRules[r.IntN(len(aclRules))])
			}
			p.compareCommand(args...)
			p.compareCommand("HELLO", fmt.Sprint(2+round%2))
			p.compareCommand("ACL", "GETUSER", "u")
			p.compareCommand("ACL", "LIST")
			for _, request := range requests.Batch(20) {
				// Redis finds keys in some requests that cannot run, where Sluice finds none.
				if !random.NeedsRedis8(request) && (random.Lookup(request) == nil || random.Keys(request) != nil) {
					p.compareCommand(append([]string{"ACL", "DRYRUN", "u"}, request...)...)
				}
			}
		}
	}
}

func TestACLCategories(t *testing.T) {
	p := newServerPair(t)
	p.compareCommand("ACL", "CAT")
	clients := p.getClients("admin")
	for _, category := range command.ListCategories() {
		var names [2][]string
		for i, c := range clients {
			names[i] = slices.DeleteFunc(c.Do("ACL", "CAT", category).Texts(), func(name string) bool {
				return command.Named(name) == nil || command.Named(name).Is(command.Redis8)
			})
			slices.Sort(names[i])
		}
		if !slices.Equal(names[0], names[1]) {
			t.Errorf("@%s\nsluice: %s\n redis: %s", category, names[0], names[1])
		}
	}
}

// aclSession has the name of a connection and an inline command on each line.
// After a command that ends with &, the reply is read by a line without a command.
const aclSession = `admin ACL WHOAMI
admin ACL CAT x
admin ACL CAT a b
admin ACL GENPASS 0
admin ACL GENPASS 4097
admin ACL GENPASS x
admin ACL GENPASS 1 2
admin ACL LOG x
admin ACL LOG -1
admin ACL LOG 1 2
admin ACL GETUSER nosuch
admin ACL SETUSER "a b"
admin ACL DELUSER nosuch default
admin ACL DELUSER nosuch
admin ACL DRYRUN nosuch get k
admin CLIENT KILL USER nosuch
admin ACL SETUSER u on >p >q +@all -del -client|id ~k* %R~r* %W~w* &c* "(+get ~s)"
admin ACL USERS
admin ACL DRYRUN u nosuch
admin ACL DRYRUN u client foo
admin ACL DRYRUN u client id
admin ACL DRYRUN u psubscribe cc*
admin ACL DRYRUN u psubscribe c*
admin ACL DRYRUN u ssubscribe c x
admin ACL DRYRUN u sunsubscribe x
admin ACL DRYRUN u mset k 1 x
admin ACL DRYRUN u lmpop 2 x left
admin ACL DRYRUN u zunionstore x 5 k
admin ACL DRYRUN u xread streams x k 0
a AUTH u bad
a HELLO 3 AUTH nosuch bad
a ACL WHOAMI
a AUTH u q
a ACL WHOAMI
a SELECT 1
a DEL k
a CLIENT ID
a GET x
a GET x
a GET s
a SET w 1
a SET w 1 GET
a STRLEN w
a SET r 1
a PUBLISH x y
a SUBSCRIBE c x
a SORT k BY x*
a SORT k BY nosort
a SORT_RO k GET x*
a SORT k STORE r
a EVAL "return 1" 1 r
a EVAL "return redis.call('get', 'x')" 0
admin ACL LOG 20
a EVAL "return redis.call('del', 'k')" 0
a EVAL_RO "return redis.call('del', 'k')" 0
a EVAL "redis.pcall('publish', 'x', 'y') return redis.pcall('publish', 'x', 'y')" 0
a EVAL "return redis.call('sort', 'k', 'get', 'x*')" 0
a EVAL "return {redis.acl_check_cmd('get', 'x'), redis.acl_check_cmd('get', 'k'), redis.acl_check_cmd('get')}" 0
a MULTI
a GET y
a EXEC
a MULTI
a GET k
a SET k 1
a PUBLISH c 1
a PING
a CLIENT GETNAME
admin ACL SETUSER u -set -client resetkeys resetchannels
a EXEC
admin HELLO 3
admin ACL LOG 8
admin ACL LOG RESET
admin ACL LOG
admin ACL SETUSER u ~* -exec
a MULTI
a EXEC
admin ACL SETUSER u +exec off
a PING
b AUTH u p
a BLPOP list 0 &
admin ACL SETUSER u resetkeys
admin SELECT 1
admin LPUSH list job
a
admin LLEN list
admin ACL LOG 1
admin ACL SETUSER u on &c* -auth -hello -reset
a RESET
a ACL WHOAMI
a HELLO 2 AUTH u p
a SUBSCRIBE c
admin ACL SETUSER u -subscribe
a PING
admin ACL SETUSER u resetchannels
a
b AUTH u p
admin CLIENT KILL USER u
b
c AUTH u p
c ACL DELUSER u u
c
admin ACL SETUSER default off
d PING
d AUTH x
d AUTH default x
admin ACL SETUSER default on >x
d AUTH y
d AUTH x
d RESET
d PING
admin ACL LIST
admin ACL SETUSER default nopass
d PING`

func TestACLSession(t *testing.T) {
	p := newServerPair(t)
	for line := range strings.SplitSeq(aclSession, "\n") {
		name, inline, _ := strings.Cut(line, " ")
		inline, blocks := strings.CutSuffix(inline, " &")
		for i, c := range p.getClients(name) {
			if inline != "" {
				harness.Must(t, c.TryWrite([]byte(inline+"\n")))
			}
			if blocks {
				p.getClients("admin")[i].AwaitBlocked(1)
			}
		}
		if !blocks {
			p.compareReplies(line, p.getClients(name))
		}
	}
	sluice := p.getClients("admin")[0]
	if password := sluice.Do("ACL", "GENPASS").Text; len(password) != 64 || password == sluice.Do("ACL", "GENPASS").Text {
		t.Errorf("ACL GENPASS gave %q, expected 64 random digits", password)
	}
	if password := sluice.Do("ACL", "GENPASS", "1021").Text; len(password) != 256 {
		t.Errorf("ACL GENPASS 1021 gave %q, expected 256 digits", password)
	}
}
