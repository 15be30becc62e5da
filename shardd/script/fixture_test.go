package script

import (
	"cmp"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/router/command"
	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/store"
	"sluice/wire/resp"
)

// A fixture hosts scripts on the real handlers and one database.
type fixture struct {
	handler.Context
	runner          *Runner
	maxPolls, polls int
	onPoll, onCall  func()
}

func newFixture(config Config) *fixture {
	r := &fixture{}
	r.Keyspace, r.Rand, r.Now = store.New(), rand.New(rand.NewPCG(1, 2)), time.Now().UnixMilli()
	r.Keyspace.Now, r.InScript = r.Now, true
	r.Keyspace.SetOwned(slot.ForDatabase(1), true)
	r.Slot = r.Keyspace.Slot(slot.ForDatabase(1))
	config.Host, config.Log = r, cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.MaxMemory = cmp.Or(config.MaxMemory, 512<<20)
	config.DataSize = r.Keyspace.Size
	r.runner = NewRunner(config)
	return r
}

var errPollLimit = errors.New("ERR poll limit")

func (r *fixture) Poll() error {
	if r.onPoll != nil {
		r.onPoll()
	}
	if r.polls++; r.maxPolls > 0 && r.polls%r.maxPolls == 0 {
		return errPollLimit
	}
	return nil
}

func (*fixture) Admit(*command.Command, [][]byte) error { return nil }

func (r *fixture) Reject(_ *command.Command, err error) { r.Error(err.Error()) }

func (r *fixture) Call(cmd *command.Command, args [][]byte) bool {
	if r.onCall != nil {
		r.onCall()
	}
	r.Args = args
	r.Reset()
	start, run := len(r.Buf), handler.Find(cmd.Name)
	if run == nil {
		r.Error("ERR only the engine has this command")
	} else if err := run(&r.Context); err != nil {
		r.Buf = r.Buf[:start]
		r.Error(err.Error())
	}
	return false
}

// eval returns a script's encoded reply, with "SHA" for its digest.
func (r *fixture) eval(proto resp.Proto, body string) string {
	r.Buf, r.Proto = r.Buf[:0], proto
	s, err := r.runner.Compile([]byte(body))
	if err == nil {
		err = r.runner.Run(&r.Writer, Request{Script: s, Keys: words(caseKeys), Args: words(caseArgs)})
	}
	if err != nil {
		r.Error(err.Error())
	}
	return withoutDigest(string(r.Buf), body)
}

// run returns the error of a script.
func (r *fixture) run(t *testing.T, body string, args ...string) error {
	s, err := r.runner.Compile([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Buf = r.Buf[:0]
	return r.runner.Run(&r.Writer, Request{Script: s, Args: words(strings.Join(args, " "))})
}

func withoutDigest(reply, body string) string {
	return strings.ReplaceAll(reply, digestOf(body).String(), "SHA")
}

// Every case gets these.
const caseKeys, caseArgs = "k1 k2", "10 two"

func words(s string) (list [][]byte) {
	for word := range strings.FieldsSeq(s) {
		list = append(list, []byte(word))
	}
	return list
}

// A caseFile has a script on each line, with ␤ for its line breaks. The line after
// it is a tab and Redis's quoted reply, in RESP3 if the file's name says so.
type caseFile struct {
	path    string
	proto   resp.Proto
	scripts []string
	replies []string
}

func caseFiles(t testing.TB) (files []caseFile) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		files = append(files, readCases(t, path))
	}
	return files
}

func readCases(t testing.TB, path string) caseFile {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f := caseFile{path: path, proto: resp.RESP2}
	if strings.Contains(path, "resp3") {
		f.proto = resp.RESP3
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n")
		if quoted, isReply := strings.CutPrefix(line, "\t"); !isReply {
			f.scripts, f.replies = append(f.scripts, strings.ReplaceAll(line, "␤", "\n")), append(f.replies, "")
		} else if f.replies[len(f.replies)-1], err = strconv.Unquote(quoted); err != nil {
			t.Fatalf("%s: %s: %v", path, line, err)
		}
	}
	return f
}
