package scenario

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

// A target is Sluice behind two proxies, or Redis.
type target struct {
	addrs []string
	redis bool
}

func TestSluice(t *testing.T) {
	cluster := harness.Up(t)
	target{addrs: []string{cluster.Addr, cluster.AddProxy().Addr}}.run(t)
}

func (on target) run(t *testing.T) {
	for _, path := range scenarioFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			for _, s := range parseFile(t, path) {
				on.playOnEachDatabase(t, path, s)
			}
		})
	}
	t.Run("large", on.runLarge)
}

func (on target) playOnEachDatabase(t *testing.T, path string, s *scenario) {
	for db, excluded := range map[int]string{0: "numbered", 3: "db0"} {
		if s.marked(excluded) || (on.redis && s.marked("sluice")) {
			continue
		}
		t.Run(fmt.Sprintf("%s/db%d", s.name, db), func(t *testing.T) {
			p := on.newPlay(t, db)
			for _, step := range s.steps {
				p.where = fmt.Sprintf("%s:%d", path, step.line)
				p.take(step)
			}
		})
	}
}

// A play is one run of a scenario.
type play struct {
	*testing.T
	target
	db       int
	where    string
	observer *harness.Client
	clients  map[string]*harness.Client
	parked   map[string]bool
	bound    map[string]string // by placeholder, such as "<id>"
}

// newPlay waits until the clients of the play before have left, and removes their data.
func (on target) newPlay(t *testing.T, db int) *play {
	p := &play{
		T: t, target: on, db: db,
		clients: map[string]*harness.Client{}, parked: map[string]bool{}, bound: map[string]string{},
	}
	p.observer = p.dial(0)
	p.observer.AwaitBlocked(0)
	harness.WaitUntil(t, "subscribers to leave", func() bool {
		replies := p.observer.Pipeline([][]string{{"PUBSUB", "CHANNELS"}, {"PUBSUB", "SHARDCHANNELS"}, {"PUBSUB", "NUMPAT"}})
		return fmt.Sprint(replies) == "[[] [] 0]"
	})
	p.observer.Expect("+OK", "FLUSHALL")
	return p
}

func (p *play) dial(n int) *harness.Client {
	c := harness.Dial(p.T, p.addrs[n%len(p.addrs)])
	c.Expect("+OK", "SELECT", strconv.Itoa(p.db))
	return c
}

func (p *play) take(s step) {
	if p.clients[s.client] == nil {
		p.clients[s.client] = p.dial(int(s.client[0] - 'a'))
	}
	if p.redis && s.redis != nil {
		s.want = s.redis
	}
	harness.WaitUntil(p.T, p.where+" to hold", func() bool {
		p.send(s)
		held := true
		for _, want := range s.want {
			got := p.read(s.client, want)
			if held = p.matches(got, want) && held; !held && !s.retried {
				p.Fatalf("%s: %s: %s\n got %s\nwant %s", p.where, s.client, s.send, got, want)
			}
		}
		return held
	})
}

func (p *play) send(s step) {
	c := p.clients[s.client]
	var err error
	switch action, text, _ := strings.Cut(p.substitute(s.send), " "); action {
	case "":
	case "!close":
		delete(p.parked, s.client)
		err = c.Close()
		p.observer.AwaitBlocked(len(p.parked))
	case "!half-close":
		c.CloseWrite()
	case "!raw":
		if text, err = strconv.Unquote(text); err == nil {
			err = c.TryWrite([]byte(text))
		}
	default:
		err = c.TryWrite(p.encode(action + " " + text))
	}
	if err != nil {
		p.Fatalf("%s: %v", p.where, err)
	}
}

func (p *play) encode(commands string) (raw []byte) {
	for command := range strings.SplitSeq(commands, separator) {
		var req resp.Request
		if _, ok := req.Parse([]byte(command + "\n")); !ok {
			p.Fatalf("%s: cannot split %q", p.where, command)
		}
		raw = append(raw, req.Raw...)
	}
	return raw
}

func (p *play) read(client, want string) string {
	if want == "blocks" {
		p.parked[client] = true
		p.observer.AwaitBlocked(len(p.parked))
		return want
	}
	delete(p.parked, client)
	reply, err := p.clients[client].TryReceive()
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return "closed"
	}
	if err != nil {
		p.Fatalf("%s: %v", p.where, err)
	}
	return strings.TrimSpace(reply.String())
}

var placeholder = regexp.MustCompile(`<[a-z]*>`)

func (p *play) substitute(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if value, ok := p.bound[name]; ok {
			return value
		}
		return name
	})
}

func (p *play) matches(got, want string) bool {
	want = p.substitute(want)
	pattern := placeholder.ReplaceAllLiteralString(regexp.QuoteMeta(want), "(.*?)")
	found := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(got)
	for i, name := range placeholder.FindAllString(want, -1) {
		if found != nil && name != "<>" {
			p.bound[name] = found[i+1]
		}
	}
	return found != nil
}
