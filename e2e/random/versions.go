package random

import (
	"slices"
	"strings"

	"sluice/router/command"
)

// A Reference is the version of Redis with which replies are compared.
type Reference uint8

// The references. Sluice follows Redis 7.4, and Redis 8.8 for the commands and options that 7.4 lacks.
const (
	NoReference Reference = iota
	Redis7
	Redis8
)

// redis8Options has the keywords that Redis 8 added to older commands.
var redis8Options = map[string][]string{
	"set":        {"IFEQ", "IFNE", "IFDEQ", "IFDNE"},
	"xadd":       {"KEEPREF", "DELREF", "ACKED", "IDMP", "IDMPAUTO"},
	"xtrim":      {"KEEPREF", "DELREF", "ACKED"},
	"xreadgroup": {"CLAIM"},
}

func hasRedis8Syntax(c *command.Command) bool {
	return c.Is(command.Redis8) || redis8Options[c.Name] != nil
}

// NeedsRedis8 reports whether a request uses a command or an option that Redis 7.4 lacks.
func NeedsRedis8(args []string) bool {
	c := command.Named(strings.ToLower(args[0]))
	return c != nil && (c.Is(command.Redis8) || slices.ContainsFunc(redis8Options[c.Name], func(keyword string) bool { return has(args, keyword) }))
}
