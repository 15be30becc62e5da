package script

import (
	"crypto/sha1" //nolint:gosec // scripts are named by it
	"encoding/hex"
	"slices"
	"strings"

	"sluice/shardd/script/compile"
	"sluice/shardd/script/vm"
	"sluice/wire/resp"
)

const errTooLong resp.Error = "ERR Error compiling script (new function): it is larger than 16 MiB"

// A Digest is the SHA-1 that names a script.
type Digest [sha1.Size]byte

func digestOf(text string) Digest { return sha1.Sum([]byte(text)) } //nolint:gosec // as above

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// ParseDigest reads a digest in either letter case.
func ParseDigest(text []byte) (d Digest, ok bool) {
	if len(text) != 2*len(d) {
		return d, false
	}
	_, err := hex.Decode(d[:], text)
	return d, err == nil
}

// A Script is compiled for one Runner. A library's function is one too, whose Digest is that of its name.
type Script struct {
	Digest Digest
	Body   string
	Pinned bool // it is evicted only after all that are not

	main  *vm.Function
	flags flags
	size  int

	// Of a function.
	library     *Library
	name        string
	description *string
}

// FunctionName returns the name under which a library has registered s, or "".
func (s *Script) FunctionName() string { return s.name }

// getName returns the name of s in errors and in the log.
func (s *Script) getName() string {
	if s.name != "" {
		return s.name
	}
	return s.Digest.String()
}

type flags uint8

const (
	shebang flags = 1 << iota
	noWrites
	allowOOM
)

// flagNames has the names of the bits from noWrites up. The last three concern replicas and Redis Cluster.
var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

// parseFlag returns 0 for an unknown name.
func parseFlag(name string) flags {
	if i := slices.Index(flagNames, name); i >= 0 {
		return noWrites << i
	}
	return 0
}

// AllowsOOM reports whether s has the flag allow-oom.
func (s *Script) AllowsOOM() bool { return s.flags&allowOOM != 0 }

// MayWrite reports whether the script lacks the flag no-writes.
func (s *Script) MayWrite() bool { return s.flags&noWrites == 0 }

// Compile makes a script of its source.
func (r *Runner) Compile(body []byte) (*Script, error) {
	if len(body) > compile.MaxSourceLength {
		return nil, errTooLong
	}
	s := &Script{Body: string(body)}
	source, err := s.cutShebang()
	if err != nil {
		return nil, err
	}
	prototype, err := compile.Compile(r.machine, source, "@user_script")
	if err != nil {
		return nil, resp.Error("ERR Error compiling script (new function): " + err.Error())
	}
	s.Digest, s.main, s.size = digestOf(s.Body), vm.NewMainFunction(prototype), len(body)+prototype.Chunk.Size
	return s, nil
}

// cutShebang reads the flags, and returns the Lua source with its lines where they were.
func (s *Script) cutShebang() (string, error) {
	if !strings.HasPrefix(s.Body, "#!") {
		return s.Body, nil
	}
	line, _, found := strings.Cut(s.Body, "\n")
	if !found {
		return "", resp.Error("ERR Invalid script shebang")
	}
	words, ok := resp.SplitWords([]byte(line), nil)
	if !ok {
		return "", resp.Error("ERR Invalid engine in script shebang")
	}
	if engine := string(words[0]); engine != "#!lua" {
		return "", resp.Error("ERR Unexpected engine in script shebang: " + engine)
	}
	s.flags = shebang
	for _, word := range words[1:] {
		if err := s.setOption(string(word)); err != nil {
			return "", err
		}
	}
	return s.Body[len(line):], nil
}

func (s *Script) setOption(word string) error {
	names, ok := strings.CutPrefix(word, "flags=")
	if !ok {
		return resp.Error("ERR Unknown lua shebang option: " + word)
	}
	if names == "" {
		return nil
	}
	for name := range strings.SplitSeq(names, ",") {
		flag := parseFlag(name)
		if flag == 0 {
			return resp.Error("ERR Unexpected flag in script shebang: " + name)
		}
		s.flags |= flag
	}
	return nil
}
