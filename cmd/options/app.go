// Package options holds the flags that sluice and shardd share, and turns them
// into values. Every flag has an environment variable, and no secret is a flag.
package options

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
)

// Main runs a program until it is done, or SIGINT or SIGTERM ends its context.
// A failure is one line on standard error: the program's name, a colon, the cause.
func Main(app *cli.App) {
	// An event loop must not wait for the one P while a sync or a timer has it.
	if runtime.GOMAXPROCS(0) < 2 {
		runtime.GOMAXPROCS(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills

	app.Version = fmt.Sprintf("%s (%s %s/%s)", app.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	app.EnableBashCompletion = true
	app.OnUsageError = usageError
	app.ExitErrHandler = func(*cli.Context, error) {}
	args := os.Args
	for _, command := range app.Commands {
		command.OnUsageError = usageError
		command.HideHelpCommand = true
		if command.ArgsUsage == "" {
			command.Before = NoArguments
		} else if len(args) > 1 && args[1] == command.Name {
			args = slices.Concat(args[:2], flagsFirst(args[2:], command.Flags))
		}
	}
	if err := app.RunContext(ctx, args); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", app.Name, strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w (see `%s --help`)", err, c.Command.HelpName)
}

// NoArguments refuses anything but flags.
func NoArguments(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().First()), false)
	}
	return nil
}

// flagsFirst moves flags before arguments, because the parser stops at the first argument.
func flagsFirst(args []string, known []cli.Flag) []string {
	if slices.Contains(args, "--generate-bash-completion") {
		return args
	}
	takesValue := func(arg string) bool {
		return slices.ContainsFunc(known, func(f cli.Flag) bool {
			return slices.Contains(f.Names(), strings.TrimLeft(arg, "-")) && f.(cli.DocGenerationFlag).TakesValue()
		})
	}
	var flags, rest []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return slices.Concat(flags, []string{"--"}, rest, args[i+1:])
		case !strings.HasPrefix(arg, "-"):
			rest = append(rest, arg)
		case !takesValue(arg):
			flags = append(flags, arg)
		case i+1 == len(args):
			return append(flags, arg) // for the parser to complain about
		default:
			flags = append(flags, arg, args[i+1])
			i++
		}
	}
	return append(flags, rest...)
}

// Env returns the environment variable of a flag that means the same to every process.
func Env(flag string) []string { return EnvOf("sluice", flag) }

// EnvOf returns the environment variable of one program's flag. Proxies and shards
// can share an environment file, because their addresses have different variables.
func EnvOf(program, flag string) []string {
	return []string{strings.ToUpper(program + "_" + strings.ReplaceAll(flag, "-", "_"))}
}

// Forward returns the arguments that give a child process those of the flags that were set.
func Forward(c *cli.Context, flags ...string) (args []string) {
	for _, name := range flags {
		if c.IsSet(name) {
			args = append(args, "--"+name+"="+c.String(name))
		}
	}
	return args
}
