package options

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// Patterns is the value of a flag that takes globs, separated by commas.
type Patterns [][]byte

// Set implements cli.Generic.
func (p *Patterns) Set(typed string) error {
	for pattern := range strings.SplitSeq(typed, ",") {
		if pattern = strings.TrimSpace(pattern); pattern == "" {
			return fmt.Errorf("%q has an empty pattern; expected globs such as 'queue:*,celery'", typed)
		}
		*p = append(*p, []byte(pattern))
	}
	return nil
}

// String implements cli.Generic.
func (p *Patterns) String() string { return string(bytes.Join(*p, []byte(","))) }

func (o *Monitoring) makeQueueFlag(program string) cli.Flag {
	return &cli.GenericFlag{
		Name: "queue-metrics", EnvVars: EnvOf(program, "queue-metrics"), Value: &o.QueuePatterns, Category: ObserveCategory,
		Usage: "add metrics for the queues whose keys match `PATTERNS`, such as 'queue:*,celery'",
		Action: func(*cli.Context, any) error {
			if o.Addr == "" {
				return errors.New("--queue-metrics needs --metrics")
			}
			return nil
		},
	}
}
