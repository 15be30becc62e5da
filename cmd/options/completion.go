package options

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// The scripts ask the program itself for the next words. Where it has none, file names are offered.
const (
	bashCompletion = `_%[1]s() {
	local word=${COMP_WORDS[COMP_CWORD]} before=("${COMP_WORDS[@]:0:COMP_CWORD}")
	if [[ $word == -* ]]; then
		before+=(-)
	elif ((COMP_CWORD > 1)); then
		return
	fi
	mapfile -t COMPREPLY < <(compgen -W "$(SHELL=bash "${before[@]}" --generate-bash-completion 2>/dev/null)" -- "$word")
}
complete -o default -F _%[1]s %[1]s
`
	zshCompletion = `#compdef %[1]s
_%[1]s() {
	local -a before=("${(@)words[1,CURRENT-1]}")
	if [[ $words[CURRENT] == -* ]]; then
		before+=(-)
	elif ((CURRENT > 2)); then
		_files
		return
	fi
	compadd -- ${(f)"$(SHELL=bash $before --generate-bash-completion 2>/dev/null)"}
}
if [[ $funcstack[1] == _%[1]s ]]; then _%[1]s; else compdef _%[1]s %[1]s; fi
`
)

// CompletionCommand returns the command that prints a shell's completion script.
func CompletionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the completion script for a shell",
		ArgsUsage: "bash|zsh|fish",
		Action: func(c *cli.Context) (err error) {
			var script string
			switch shell := c.Args().First(); shell {
			case "bash":
				script = fmt.Sprintf(bashCompletion, c.App.Name)
			case "zsh":
				script = fmt.Sprintf(zshCompletion, c.App.Name)
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				err = fmt.Errorf("completion needs a shell: bash, zsh or fish, not %q", shell)
			}
			fmt.Print(script)
			return err
		},
	}
}
