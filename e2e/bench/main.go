// Command bench measures Sluice beside its peers, and prints tables of medians
// and ratios. It starts every stack itself, on loopback, and takes the stacks in
// turn within each round, so that a noisy moment hits them all.
//
// redis-server and redis-benchmark must be on PATH. valkey-server, nutcracker
// and predixy are measured too if they are, and so is another build of Sluice
// if SLUICE_BASELINE is the absolute path of its binaries' directory.
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// A section is one table.
type section struct {
	name string
	run  func(*bench)
}

var sections = []section{
	{"pipelined", pipelined},
	{"unpipelined", unpipelined},
	{"shapes", otherShapes},
	{"handoff", handOffs},
	{"durable", durableHandOff},
	{"queues", otherQueues},
	{"libraries", measureLibraries},
	{"atomic", atomicWork},
	{"lua", measureScripts},
	{"pubsub", fanOut},
	{"users", measureUsers},
	{"expiry", measureExpiryEvents},
	{"parked", parked},
	{"memory", memory},
	{"eviction", measureEviction},
	{"neighbours", measureNeighbours},
	{"pauses", pauses},
	{"backlog", measureBacklogReports},
	{"snapshots", snapshots},
	{"moves", moves},
	{"files", measureFiles},
	{"failover", failover},
	{"shards", shardCounts},
	{"sweep", sweep},
}

func main() {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	app := &cli.App{
		Name: "bench", Usage: "measure Sluice beside its peers", HideHelpCommand: true,
		ArgsUsage: "[" + strings.Join(names, " | ") + "]...",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "rounds", Value: 5, Usage: "how many times each figure is measured"},
			&cli.BoolFlag{Name: "unpinned", Usage: "let load and stack share all cores, instead of one each"},
			&cli.StringSliceFlag{Name: "without", Usage: "leave out the stacks whose names start like this"},
			&cli.StringFlag{Name: "only", Usage: "measure only the rows whose names contain this"},
		},
		Action: func(c *cli.Context) error {
			for _, name := range c.Args().Slice() {
				if !slices.Contains(names, name) {
					return fmt.Errorf("no section is named %q; flags go first", name)
				}
			}
			for _, s := range sections {
				if c.NArg() == 0 || slices.Contains(c.Args().Slice(), s.name) {
					fmt.Printf("\n## %s\n", s.name)
					b := newBench(max(c.Int("rounds"), 1), !c.Bool("unpinned"), c.StringSlice("without"), c.String("only"))
					b.scope(func() { s.run(b) })
				}
			}
			return nil
		},
	}
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
