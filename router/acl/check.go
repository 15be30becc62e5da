package acl

import (
	"slices"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

var (
	cmdCopy        = command.Named("copy")
	cmdScriptFlush = command.Named("script|flush")
	cmdSelect      = command.Named("select")

	// scopes is indexed by command ID.
	scopes = func() (scopes []command.Scope) {
		for _, cmd := range command.Commands() {
			scopes = append(scopes, cmd.Scope())
		}
		return scopes
	}()
)

// A verdict is why a selector denies a request, and the index of the argument at fault. The zero value allows it.
type verdict struct {
	reason   Reason
	argIndex int
}

// Check returns nil if the user may run a request while database is selected. It allocates only a Denial.
func (u *User) Check(cmd *command.Command, args [][]byte, database int) *Denial {
	if u.skipsCheck(cmd, database) {
		return nil
	}
	return u.checkSelectors(cmd, args, database)
}

// skipsCheck is the fast path, for requests that are allowed whatever their arguments.
func (u *User) skipsCheck(cmd *command.Command, database int) bool {
	return u.isUnrestricted || database == int(u.HomeDatabase) && u.isAllowedAtHome[cmd.ID]
}

// checkSelectors reports the denial of the selector that came closest to allowing the request.
func (u *User) checkSelectors(cmd *command.Command, args [][]byte, database int) *Denial {
	var closest verdict
	for i := range u.selectors {
		v := u.checkSelector(&u.selectors[i], cmd, args, database)
		if v.reason == noReason {
			return nil
		}
		if v.reason > closest.reason || v.reason == closest.reason && v.argIndex > closest.argIndex {
			closest = v
		}
	}
	denial := &Denial{Reason: closest.reason, UserName: u.Name, Object: cmd.Name}
	if closest.argIndex > 0 {
		denial.Object = string(args[closest.argIndex])
	}
	return denial
}

func (u *User) checkSelector(s *selector, cmd *command.Command, args [][]byte, database int) verdict {
	if !s.hasAllDatabases {
		if v := u.checkDatabases(s, cmd, args, database); v.reason != noReason {
			return v
		}
	}
	if !s.allowedCommands[cmd.ID] && !cmd.Is(command.NoAuth) && !s.hasFirstArg(cmd, args) {
		return verdict{reason: ReasonCommand}
	}
	if !s.hasAllKeys {
		for index, access := range cmd.ListKeyAccesses(args) {
			if !s.hasKey(args[index], access) {
				return verdict{ReasonKey, index}
			}
		}
	}
	if !s.hasAllChannels {
		names, arePatterns := cmd.ListChannels(args)
		for i, name := range names {
			if !s.hasChannel(name, arePatterns) {
				return verdict{ReasonChannel, 1 + i}
			}
		}
	}
	return verdict{}
}

// checkDatabases is for a selector that lacks some databases.
func (u *User) checkDatabases(s *selector, cmd *command.Command, args [][]byte, database int) verdict {
	switch scope := scopes[cmd.ID]; {
	case scope == command.ScopeDatabase && !s.hasDatabase(database),
		scope == command.ScopeTenant && (u.Tenant == "" || cmd == cmdScriptFlush && u.HomeDatabase == 0),
		scope == command.ScopeCluster:
		return verdict{reason: ReasonDatabase}
	case cmd == cmdSelect && len(args) == 2:
		if named, ok := parseDatabase(args[1]); ok && !s.hasDatabase(u.ResolveDatabase(named)) {
			return verdict{ReasonDatabase, 1}
		}
	case cmd == cmdCopy:
		for i := 4; i < len(args); i++ {
			if named, ok := parseDatabase(args[i]); ok && resp.Is(args[i-1], "db") && !s.hasDatabase(u.ResolveDatabase(named)) {
				return verdict{ReasonDatabase, i}
			}
		}
	}
	return verdict{}
}

func parseDatabase(arg []byte) (database int, ok bool) {
	n, ok := resp.ParseInt(arg)
	return int(n), ok && n >= 0 && n < slot.DatabaseCount
}

// ResolveDatabase returns the database that SELECT with a number gives the user.
func (u *User) ResolveDatabase(number int) int {
	if number == 0 {
		return int(u.HomeDatabase)
	}
	return number
}

// CanReadAnyKey reports whether a selector allows a request, and reading every key: SORT's patterns need that.
func (u *User) CanReadAnyKey(cmd *command.Command, args [][]byte, database int) bool {
	readsAny := func(p keyPattern) bool { return string(p.pattern) == "*" && p.access&command.ReadAccess != 0 }
	for i := range u.selectors {
		s := &u.selectors[i]
		if (s.hasAllKeys || slices.ContainsFunc(s.keyPatterns, readsAny)) && u.checkSelector(s, cmd, args, database).reason == noReason {
			return true
		}
	}
	return false
}
