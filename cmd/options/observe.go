package options

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
)

// ObserveCategory heads these flags in the help.
const ObserveCategory = "Logs and metrics:"

// Logging holds the flags of the log, which goes to standard error.
type Logging struct {
	level, format string
}

// Flags returns the flags that fill o.
func (o *Logging) Flags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "log-level", EnvVars: Env("log-level"), Destination: &o.level, Category: ObserveCategory,
			Value: "info", Usage: "`LEVEL` to log from: debug, info, warn or error"},
		&cli.StringFlag{Name: "log-format", EnvVars: Env("log-format"), Destination: &o.format, Category: ObserveCategory,
			Value: "text", Usage: "`FORMAT` of the log: text or json"},
	}
}

// Logger returns the log that the flags ask for.
func (o *Logging) Logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(strings.TrimSpace(o.level))) != nil {
		return nil, fmt.Errorf("--log-level %q is not debug, info, warn or error", o.level)
	}
	settings := &slog.HandlerOptions{Level: level}
	switch keyword(o.format) {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, settings)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, settings)), nil
	}
	return nil, fmt.Errorf("--log-format %q is not text or json", o.format)
}

func keyword(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// Monitoring holds the flags of the HTTP port.
type Monitoring struct {
	Addr          string
	Pprof         bool
	QueuePatterns Patterns
}

// Flags returns the flags that fill o.
func (o *Monitoring) Flags(program string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "metrics", EnvVars: EnvOf(program, "metrics"), Destination: &o.Addr, Category: ObserveCategory,
			Usage: "serve /metrics, /healthz and /readyz over HTTP on `ADDR`"},
		&cli.BoolFlag{Name: "pprof", EnvVars: EnvOf(program, "pprof"), Destination: &o.Pprof, Category: ObserveCategory,
			Usage: "serve /debug/pprof/ there too",
			Action: func(*cli.Context, bool) error {
				if o.Pprof && o.Addr == "" {
					return errors.New("--pprof needs --metrics")
				}
				return nil
			}},
		o.makeQueueFlag(program),
	}
}
