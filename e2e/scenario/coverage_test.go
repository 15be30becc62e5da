package scenario

import (
	"strings"
	"testing"

	"sluice/e2e/random"
	"sluice/router/command"
)

// Commands that change a connection cannot be drawn at random, so they need a scenario.
func TestEveryCommandIsComparedWithRedis(t *testing.T) {
	covered := map[*command.Command]bool{}
	for _, c := range random.Commands("all") {
		covered[c] = true
	}
	for _, path := range scenarioFiles(t) {
		for _, s := range parseFile(t, path) {
			for _, step := range s.steps {
				for commandLine := range strings.SplitSeq(step.send, separator) {
					if args := strings.Fields(commandLine); len(args) > 0 && !s.marked("sluice") {
						covered[random.Lookup(args)] = true
					}
				}
			}
		}
	}
	for _, c := range command.Commands() {
		if !covered[c] && c.Subcommands == nil {
			t.Errorf("%s is neither drawn by package random nor in a scenario", c.Name)
		}
	}
}
