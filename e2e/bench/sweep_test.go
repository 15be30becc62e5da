package main

import (
	"testing"

	"sluice/router/command"
)

func TestSweepHasEveryCommand(t *testing.T) {
	timed := map[*command.Command]bool{}
	for _, f := range families {
		for _, c := range f.parse() {
			for _, row := range c.rows {
				timed[row] = true
			}
		}
	}
	for _, row := range command.Commands() {
		onlyContains := len(row.Subcommands) > 0 && row.Arity < -1
		writesSnapshot := row.Name == "save" || row.Name == "bgsave" || row.Name == "bgrewriteaof" // the section on snapshots measures those
		neverReturns := row.Name == "monitor"
		if !timed[row] && !onlyContains && !writesSnapshot && !neverReturns {
			t.Errorf("the sweep has no case for %s", row.Name)
		}
	}
}
