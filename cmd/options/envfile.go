package options

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// A statement is a line without a setting, or a name and a value in single, double or no quotes.
	statement = regexp.MustCompile(`^[ \t]*(?:[#;][^\n]*|(\w+)[ \t]*=[ \t]*(?:'([^']*)'|"((?s:[^"\\]|\\.)*)"|((?:[^'" \t\n\\]|\\(?s:.))(?s:[^\n\\]|\\.)*?))?)?[ \t]*\n`)

	quotedEscape = regexp.MustCompile("\\\\(?:\n|([\"\\\\`$]))")
	bareEscape   = regexp.MustCompile(`\\(?:\n|(.))`)
	lateComment  = regexp.MustCompile(`[ \t]#`)
)

// parseEnvFile reads the syntax of systemd's EnvironmentFile, so that subcommands see the
// values that the units do. Libraries for .env files would expand a $ in them.
// No error quotes the text, which may hold a password.
func parseEnvFile(text string) (map[string]string, error) {
	text = lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")) + "\n"
	settings := map[string]string{}
	for line := 1; text != ""; {
		match := statement.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("line %d is neither NAME=VALUE nor a comment that starts with #", line)
		}
		whole, name, verbatim, quoted, bare := match[0], match[1], match[2], match[3], match[4]
		if lateComment.MatchString(bare) {
			return nil, fmt.Errorf("line %d: a comment needs a line of its own, and a value with a # needs quotes", line)
		}
		if name != "" {
			settings[name] = verbatim + quotedEscape.ReplaceAllString(quoted, "$1") + bareEscape.ReplaceAllString(bare, "$1")
		}
		text, line = text[len(whole):], line+strings.Count(whole, "\n")
	}
	return settings, nil
}
