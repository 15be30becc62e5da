package options

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"sluice/cmd/placement"
	"sluice/shardd/node"
)

const (
	limitsCategory = "Limits:"
	// maxDefaultLoops bounds the links, of which each loop has one to every shard.
	maxDefaultLoops = 8
	maxLoops        = 256
	// dataShare of the memory is for data. The rest is for garbage, buffers and snapshots.
	dataShare = 0.5
)

// Proxy holds a proxy's settings.
type Proxy struct {
	Loops, MaxClients int
	ShardTimeout      time.Duration
}

// Flags returns the flags that fill o.
func (o *Proxy) Flags() []cli.Flag {
	loops := countFlag("loops", &o.Loops, min(max(runtime.GOMAXPROCS(0)/2, 1), maxDefaultLoops), maxLoops, "run `N` event loops in the proxy")
	loops.DefaultText = fmt.Sprintf("one per two cores, at most %d", maxDefaultLoops)
	return []cli.Flag{
		loops,
		countFlag("max-clients", &o.MaxClients, 100_000, math.MaxInt32, "refuse more than `N` clients at a proxy"),
		durationFlag("shard-timeout", &o.ShardTimeout, 10*time.Second, "fail requests whose shard has been away for `TIME`"),
	}
}

// Shard holds a shard's settings.
type Shard struct {
	Durability      string
	FailoverTimeout time.Duration
	node.Limits

	maxMemory string
}

// Flags returns the flags that fill o.
func (o *Shard) Flags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "durability", EnvVars: Env("durability"), Destination: &o.Durability, Value: "always",
			Usage: "`MODE`: always syncs before each reply, everysec each second, and none keeps nothing",
			Action: func(_ *cli.Context, typed string) error {
				if o.Durability = keyword(typed); !slices.Contains(placement.Durabilities, o.Durability) {
					return fmt.Errorf("--durability %q is not always, everysec or none", typed)
				}
				return nil
			}},
		&cli.StringFlag{Name: "max-memory", EnvVars: Env("max-memory"), Destination: &o.maxMemory, Category: limitsCategory,
			DefaultText: "half of the machine or cgroup", Usage: "refuse to grow the data past `SIZE`, such as 512mb, 4gb or 25%"},
		durationFlag("script-timeout", &o.ScriptTimeout, node.DefaultScriptTimeout, "stop a script that runs for `TIME` without writing"),
		durationFlag("script-write-timeout", &o.ScriptWriteTimeout, node.DefaultScriptWriteTimeout, "stop a script that has written after `TIME`, and undo its writes"),
		durationFlag("failover-timeout", &o.FailoverTimeout, node.DefaultFailoverTimeout, "go on without a primary or a replica that has been silent for `TIME`"),
		countFlag("max-waiters", &o.MaxWaiters, node.DefaultMaxWaiters, math.MaxInt32, "refuse more than `N` blocked clients on a shard"),
		countFlag("max-waiters-per-key", &o.MaxWaitersPerKey, node.DefaultMaxWaitersPerKey, math.MaxInt32, "refuse more than `N` blocked clients on a key"),
	}
}

// ParseMaxMemory returns --max-memory in bytes, or its default.
func (o *Shard) ParseMaxMemory() (int64, error) {
	ratio := dataShare
	if number, isShare := strings.CutSuffix(keyword(o.maxMemory), "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if inRange := percent >= 0.01 && percent <= 100; err != nil || !inRange {
			return 0, fmt.Errorf("--max-memory %q is not a share from 0.01%% to 100%%", o.maxMemory)
		}
		ratio = percent / 100
	} else if o.maxMemory != "" {
		return parseSize(o.maxMemory)
	}
	share, err := memlimit.ApplyRatio(AvailableMemory, ratio)()
	if err != nil {
		return 0, fmt.Errorf("cannot tell how much memory there is, so give --max-memory a size: %w", err)
	}
	return int64(share), nil
}

// AvailableMemory tells the cgroup's limit, or without one the machine's memory.
var AvailableMemory = memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)

var redisUnit = regexp.MustCompile(`([kmgt])b$`)

// ParseQuota returns a database's --max-memory in bytes, or 0 for no quota.
func ParseQuota(typed string) (int64, error) {
	if word := keyword(typed); word == "none" || word == "0" {
		return 0, nil
	}
	size, err := parseSize(typed)
	if err != nil {
		return 0, fmt.Errorf("--max-memory %q is not a size such as 512mb or 4gb, or none", typed)
	}
	return size, nil
}

// parseSize reads a size as redis.conf does, where 1k is 1000 and 1kb is 1024.
func parseSize(typed string) (int64, error) {
	size, err := humanize.ParseBytes(redisUnit.ReplaceAllString(keyword(typed), "${1}ib"))
	if err != nil || size > math.MaxInt64/4 || strings.Contains(typed, ",") { // ParseBytes reads "1,5gb" as 15gb
		return 0, fmt.Errorf("--max-memory %q is not a size such as 512mb or 4gb", typed)
	}
	if size == 0 {
		return 0, errors.New("--max-memory must be more than 0; leave it out for half of the machine's")
	}
	return int64(size), nil
}

func countFlag(name string, value *int, initial, most int, usage string) *cli.IntFlag {
	return &cli.IntFlag{Name: name, EnvVars: Env(name), Destination: value, Value: initial, Category: limitsCategory, Usage: usage,
		Action: Between(name, 1, most)}
}

// Between returns a flag action that refuses numbers out of range.
func Between(flag string, least, most int) func(*cli.Context, int) error {
	return func(_ *cli.Context, n int) error {
		if n < least || n > most {
			return fmt.Errorf("--%s must be from %d to %d, not %d", flag, least, most, n)
		}
		return nil
	}
}

// IntervalFlag returns the flag of a subcommand that repeats itself.
func IntervalFlag(subcommand string, value *time.Duration) cli.Flag {
	*value = time.Second
	return &cli.GenericFlag{Name: "interval", EnvVars: Env(subcommand + "-interval"), Value: (*duration)(value), Usage: "`TIME` between two samples"}
}

func durationFlag(name string, value *time.Duration, initial time.Duration, usage string) cli.Flag {
	*value = initial
	return &cli.GenericFlag{Name: name, EnvVars: Env(name), Value: (*duration)(value), Category: limitsCategory, Usage: usage}
}

// A duration is positive. Unlike the parser's own, it says what it expects.
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }

func (d *duration) Set(typed string) error {
	parsed, err := time.ParseDuration(keyword(typed))
	if err != nil || parsed <= 0 {
		return errors.New("want a time above 0 with its unit, such as 500ms or 10s")
	}
	*d = duration(parsed)
	return nil
}
