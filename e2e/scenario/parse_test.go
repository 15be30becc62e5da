package scenario

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

type scenario struct {
	name  string
	marks string
	steps []step
}

type step struct {
	line    int
	client  string
	send    string
	retried bool
	want    []string
	redis   []string // if it differs from want
}

var (
	headerLine = regexp.MustCompile(`^== (.+?)((?: \[(?:db0|numbered|sluice)\])*)$`)
	stepLine   = regexp.MustCompile(`^([a-z]):(?: (.*?))??(?: ([-~])> (.+))?$`)
)

const separator = " | "

func scenarioFiles(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	return paths
}

func parseFile(t *testing.T, path string) (scenarios []*scenario) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var current *scenario
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		header, parts := headerLine.FindStringSubmatch(line), stepLine.FindStringSubmatch(line)
		redis, differs := strings.CutPrefix(line, "redis -> ")
		switch {
		case line == "" || line[0] == '#':
		case header != nil:
			current = &scenario{name: header[1], marks: header[2]}
			scenarios = append(scenarios, current)
		case parts != nil && current != nil:
			s := step{line: i + 1, client: parts[1], send: parts[2], retried: parts[3] == "~"}
			if parts[4] != "" {
				s.want = strings.Split(parts[4], separator)
			}
			current.steps = append(current.steps, s)
		case differs && current != nil && current.steps != nil:
			current.steps[len(current.steps)-1].redis = strings.Split(redis, separator)
		default:
			t.Fatalf("%s:%d: cannot parse %q", path, i+1, line)
		}
	}
	return scenarios
}

func (s *scenario) marked(mark string) bool { return strings.Contains(s.marks, "["+mark+"]") }
