package acl

import (
	"slices"
	"strconv"
	"strings"

	"sluice/router/command"
	"sluice/wire/resp"
)

// listFlags leaves out nopass if the cluster's password overrides it.
func (u *User) listFlags(policy *Policy) []string {
	flags := []string{"off"}
	if u.isEnabled {
		flags[0] = "on"
	}
	if policy.acceptsAnyPassword(u) {
		flags = append(flags, "nopass")
	}
	if u.skipsSanitization {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

func (u *User) listLoginRules(policy *Policy) []string {
	rules := u.listFlags(policy)
	for _, hash := range u.passwordHashes {
		rules = append(rules, "#"+hash)
	}
	return rules
}

// listKeyRules starts the patterns that allow reading and writing with fullAccessPrefix.
func (s *selector) listKeyRules(fullAccessPrefix string) (rules []string) {
	if s.hasAllKeys {
		return []string{"~*"}
	}
	prefixes := [...]string{command.ReadAccess: "%R~", command.WriteAccess: "%W~", fullAccess: fullAccessPrefix}
	for _, p := range s.keyPatterns {
		rules = append(rules, prefixes[p.access]+string(p.pattern))
	}
	return rules
}

func (s *selector) listChannelRules() (rules []string) {
	if s.hasAllChannels {
		return []string{"&*"}
	}
	for _, pattern := range s.channelPatterns {
		rules = append(rules, "&"+string(pattern))
	}
	return rules
}

func (s *selector) joinDatabases() string {
	var numbers []string
	for _, database := range s.databases {
		numbers = append(numbers, strconv.Itoa(int(database)))
	}
	return strings.Join(numbers, ",")
}

// describeDatabases returns the rule for the selector's databases, or ifNone.
func (s *selector) describeDatabases(ifNone string) string {
	switch {
	case s.hasAllDatabases:
		return "alldbs"
	case len(s.databases) == 0:
		return ifNone
	}
	return "db=" + s.joinDatabases()
}

// describe leaves out alldbs, which Redis does not have.
func (s *selector) describe(fullAccessPrefix string) string {
	rules := s.listKeyRules(fullAccessPrefix)
	if !s.hasAllChannels {
		rules = append(rules, "resetchannels")
	}
	if rules = append(rules, s.listChannelRules()...); !s.hasAllDatabases {
		rules = append(rules, s.describeDatabases("resetdbs"))
	}
	return strings.Join(append(rules, s.commandRules...), " ")
}

// DescribeUser returns a user's line of ACL LIST.
func (p *Policy) DescribeUser(u *User) string {
	parts := slices.Concat([]string{"user", u.Name}, u.listLoginRules(p), []string{u.selectors[0].describe("~")})
	for _, s := range u.selectors[1:] {
		parts = append(parts, "("+s.describe("~")+")")
	}
	return strings.Join(parts, " ")
}

// WriteUser writes the reply to ACL GETUSER. It has Valkey's field "databases" only if a rule limits them.
func (p *Policy) WriteUser(w *resp.Writer, u *User) {
	const userFieldCount = 3
	withDatabases := slices.ContainsFunc(u.selectors, func(s selector) bool { return !s.hasAllDatabases })
	rootFields, flags := u.selectors[0].listFields(withDatabases), u.listFlags(p)
	w.Map(userFieldCount + len(rootFields)/2)
	w.BulkString("flags")
	w.Set(len(flags))
	writeStrings(w, flags)
	w.BulkString("passwords")
	WriteArray(w, u.passwordHashes)
	writeStrings(w, rootFields)
	w.BulkString("selectors")
	w.Array(len(u.selectors) - 1)
	for _, s := range u.selectors[1:] {
		w.Map(len(rootFields) / 2)
		writeStrings(w, s.listFields(withDatabases))
	}
}

// listFields returns names and values in turn.
func (s *selector) listFields(withDatabases bool) []string {
	fields := []string{
		"commands", strings.Join(s.commandRules, " "), "keys", strings.Join(s.listKeyRules("~"), " "),
		"channels", strings.Join(s.listChannelRules(), " "),
	}
	if withDatabases {
		fields = append(fields, "databases", s.describeDatabases(""))
	}
	return fields
}

// WriteArray writes an array of bulk strings.
func WriteArray(w *resp.Writer, texts []string) {
	w.Array(len(texts))
	writeStrings(w, texts)
}

func writeStrings(w *resp.Writer, texts []string) {
	for _, text := range texts {
		w.BulkString(text)
	}
}
