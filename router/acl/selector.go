package acl

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

// Why a rule is refused, in the words of Redis and Valkey.
const (
	errRuleSyntax      resp.Error = "Syntax error"
	errUnknownName     resp.Error = "Unknown command or category name in ACL"
	errSubcommandArg   resp.Error = "Allowing first-arg of a subcommand is not supported"
	errDatabaseRange   resp.Error = "The provided database ID is out of range"
	errNoSuchPassword  resp.Error = "The password you are trying to remove from the user does not exist"
	errPasswordHash    resp.Error = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errAfterAllKeys    resp.Error = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
	errAfterAllChannel resp.Error = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. Try 'resetchannels' to start with an empty list of channels"
)

const fullAccess = command.ReadAccess | command.WriteAccess

// A selector is one set of permissions. A request needs a single selector that allows all of it.
type selector struct {
	hasAllKeys, hasAllChannels, hasAllDatabases bool

	allowedCommands []bool           // by command ID
	allowedFirstArg map[int][]string // by the ID of a command that is not allowed; in lower case
	// commandRules start with +@all or -@all, and give the two fields above when they are applied again.
	commandRules []string

	keyPatterns     []keyPattern
	channelPatterns [][]byte
	databases       []uint16 // sorted
}

type keyPattern struct {
	pattern []byte
	access  command.Access
}

func newSelector() selector {
	s := selector{hasAllDatabases: true, allowedCommands: make([]bool, len(command.Commands()))}
	s.resetCommands(false)
	return s
}

func (s *selector) allowsEverything() bool {
	return s.hasAllKeys && s.hasAllChannels && s.hasAllDatabases && !slices.Contains(s.allowedCommands, false)
}

// applyRule applies a rule that is not empty.
func (s *selector) applyRule(rule string) error {
	switch keyword := lowerASCII(rule); keyword {
	case "allkeys", "~*", "resetkeys":
		s.hasAllKeys, s.keyPatterns = keyword != "resetkeys", nil
	case "allchannels", "&*", "resetchannels":
		s.hasAllChannels, s.channelPatterns = keyword != "resetchannels", nil
	case "alldbs", "resetdbs":
		s.hasAllDatabases, s.databases = keyword == "alldbs", nil
	case "allcommands", "+@all", "nocommands", "-@all":
		s.resetCommands(keyword == "allcommands" || keyword == "+@all")
	default:
		switch rule[0] {
		case '~', '%':
			return s.addKeyPattern(rule)
		case '&':
			return s.addChannelPattern(rule[1:])
		case '+', '-':
			return s.applyCommandRule(keyword)
		}
		if list, ok := strings.CutPrefix(keyword, "db="); ok {
			return s.setDatabases(list)
		}
		return errRuleSyntax
	}
	return nil
}

func (s *selector) addKeyPattern(rule string) error {
	if s.hasAllKeys {
		return errAfterAllKeys
	}
	permissions, pattern, _ := strings.Cut(rule, "~")
	access := map[string]command.Access{
		"": fullAccess, "%r": command.ReadAccess, "%w": command.WriteAccess, "%rw": fullAccess, "%wr": fullAccess,
	}[lowerASCII(permissions)]
	if access == 0 || hasSpaceOrNUL(pattern) {
		return errRuleSyntax
	}
	if i := slices.IndexFunc(s.keyPatterns, func(p keyPattern) bool { return string(p.pattern) == pattern }); i >= 0 {
		s.keyPatterns[i].access |= access
	} else {
		s.keyPatterns = append(s.keyPatterns, keyPattern{[]byte(pattern), access})
	}
	return nil
}

func (s *selector) addChannelPattern(pattern string) error {
	switch {
	case s.hasAllChannels:
		return errAfterAllChannel
	case hasSpaceOrNUL(pattern):
		return errRuleSyntax
	case !s.hasChannel([]byte(pattern), true):
		s.channelPatterns = append(s.channelPatterns, []byte(pattern))
	}
	return nil
}

func (s *selector) setDatabases(list string) error {
	s.hasAllDatabases, s.databases = false, nil
	for number := range strings.SplitSeq(list, ",") {
		database, err := strconv.Atoi(number)
		if errors.Is(err, strconv.ErrSyntax) {
			return errRuleSyntax
		}
		if database < 0 || database >= slot.DatabaseCount {
			return errDatabaseRange
		}
		if i, isListed := slices.BinarySearch(s.databases, uint16(database)); !isListed {
			s.databases = slices.Insert(s.databases, i, uint16(database))
		}
	}
	return nil
}

func (s *selector) resetCommands(isAllowed bool) {
	for id := range s.allowedCommands {
		s.allowedCommands[id] = isAllowed
	}
	if s.allowedFirstArg, s.commandRules = map[int][]string{}, []string{"-@all"}; isAllowed {
		s.commandRules[0] = "+@all"
	}
}

// applyCommandRule applies a lower-case rule that starts with + or -. One that names
// a refused command is accepted, so that the rules of a Redis can be copied.
func (s *selector) applyCommandRule(rule string) error {
	name, isAllowed := rule[1:], rule[0] == '+'
	category, isCategory := strings.CutPrefix(name, "@")
	switch cmd := command.Named(name); {
	case cmd != nil:
		s.setCommand(cmd, isAllowed)
	case isCategory && slices.Contains(command.ListCategories(), category):
		for _, cmd := range command.Commands() {
			if cmd.HasCategory(category) {
				s.setCommand(cmd, isAllowed)
			}
		}
	case command.IsRefused(name) && !hasSpaceOrNUL(name):
	case isAllowed && !isCategory:
		if err := s.allowFirstArg(name); err != nil {
			return err
		}
	default:
		return errUnknownName
	}
	prefix := name + "|"
	s.commandRules = append(slices.DeleteFunc(s.commandRules, func(earlier string) bool {
		return earlier[1:] == name || strings.HasPrefix(earlier[1:], prefix)
	}), rule)
	return nil
}

func (s *selector) setCommand(cmd *command.Command, isAllowed bool) {
	s.allowedCommands[cmd.ID] = isAllowed
	delete(s.allowedFirstArg, cmd.ID)
	for _, subcommand := range cmd.Subcommands {
		s.allowedCommands[subcommand.ID] = isAllowed
	}
}

// allowFirstArg allows a command only with one first argument, as in "select|0".
func (s *selector) allowFirstArg(name string) error {
	commandName, arg, _ := strings.CutLast(name, "|")
	switch cmd := command.Named(commandName); {
	case cmd == nil:
		return errUnknownName
	case cmd.Parent != nil:
		return errSubcommandArg
	case arg == "":
		return errRuleSyntax
	case cmd.Subcommands != nil:
		return errUnknownName
	case hasSpaceOrNUL(arg):
		return errRuleSyntax
	default:
		s.allowedFirstArg[cmd.ID] = append(s.allowedFirstArg[cmd.ID], arg)
		return nil
	}
}

func (s *selector) hasFirstArg(cmd *command.Command, args [][]byte) bool {
	return len(args) > 1 && slices.ContainsFunc(s.allowedFirstArg[cmd.ID], func(arg string) bool { return resp.Is(args[1], arg) })
}

func (s *selector) hasKey(key []byte, access command.Access) bool {
	for i := range s.keyPatterns {
		if p := &s.keyPatterns[i]; p.access&access == access && resp.Match(p.pattern, key) {
			return true
		}
	}
	return s.hasAllKeys
}

// hasChannel allows a pattern only if it is literally one of the selector's.
func (s *selector) hasChannel(name []byte, isPattern bool) bool {
	return s.hasAllChannels || slices.ContainsFunc(s.channelPatterns, func(pattern []byte) bool {
		return isPattern && bytes.Equal(pattern, name) || !isPattern && resp.Match(pattern, name)
	})
}

func (s *selector) hasDatabase(database int) bool {
	return s.hasAllDatabases || slices.Contains(s.databases, uint16(database))
}

func isSpace(r rune) bool { return r == ' ' || r >= '\t' && r <= '\r' }

func hasSpaceOrNUL(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r == 0 || isSpace(r) })
}

// lowerASCII keeps bytes that are not ASCII, unlike strings.ToLower.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if b >= 'A' && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
