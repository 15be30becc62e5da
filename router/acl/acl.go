// Package acl decides who may use a connection, and what each user may run. It holds
// the one AUTH, HELLO and SELECT, which the proxy and a shard's own port share.
//
// Users that are limited to the same databases are a tenant. A tenant has its own
// channels, and is denied the commands that affect the whole cluster.
package acl

import (
	"cmp"
	"math"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/auth"
	"sluice/wire/resp"
)

// A Policy says how clients log in.
type Policy struct {
	// Password is the cluster's, or nil. It is always one of the default user's, which then cannot be nopass.
	Password *auth.Password
	Users    *Users
	// IsInternal logs every connection in as the internal user, for a proxy that serves only its own process.
	IsInternal bool
}

func (p *Policy) acceptsAnyPassword(u *User) bool {
	return u.needsNoPassword && (u.Name != DefaultUserName || p.Password == nil)
}

func (p *Policy) accepts(u *User, password []byte) bool {
	isClusterPassword := u.Name == DefaultUserName && p.Password != nil && p.Password.Accepts(password)
	return (u.hasPassword(password) || isClusterPassword || p.acceptsAnyPassword(u)) && u.isEnabled
}

// needsNoLogin reports whether a new connection is the default user's without AUTH.
func (p *Policy) needsNoLogin() bool {
	return p.Users.defaultUser.isEnabled && p.acceptsAnyPassword(p.Users.defaultUser)
}

// A Login is the state of a connection that AUTH, HELLO and SELECT change.
type Login struct {
	User          *User // the default user until Authenticated
	Database      uint16
	Proto         resp.Proto
	Authenticated bool

	isDatabaseImplicit bool // it is the user's HomeDatabase, and the client has not named it
}

// NewLogin returns the state of a new connection.
func (p *Policy) NewLogin() Login {
	if p.IsInternal {
		return Login{User: p.Users.internalUser, Proto: resp.RESP2, Authenticated: true}
	}
	l := Login{Proto: resp.RESP2, Authenticated: p.needsNoLogin()}
	l.setUser(p.Users.defaultUser)
	return l
}

// Refresh follows a change of the users.
func (l *Login) Refresh(policy *Policy) { l.Authenticated = l.Authenticated || policy.needsNoLogin() }

func (l *Login) setUser(user *User) {
	if l.User = user; l.isDatabaseImplicit || user.HomeDatabase != 0 && user.HomeDatabase != l.Database {
		l.setDatabase(0)
	}
}

func (l *Login) setDatabase(number int) {
	l.Database, l.isDatabaseImplicit = uint16(l.User.ResolveDatabase(number)), number == 0
}

// Permit returns the error for a request that the connection may not run.
func (l *Login) Permit(cmd *command.Command, args [][]byte) error {
	if l.Authenticated && l.User.skipsCheck(cmd, int(l.Database)) {
		return nil
	}
	return l.permitRestricted(cmd, args)
}

func (l *Login) permitRestricted(cmd *command.Command, args [][]byte) error {
	if !l.Authenticated && !cmd.Is(command.NoAuth) {
		return resp.ErrNoAuth
	}
	if denial := l.User.checkSelectors(cmd, args, int(l.Database)); denial != nil {
		return denial
	}
	return nil
}

// Auth runs AUTH. Without an error its reply is OK.
func (l *Login) Auth(policy *Policy, args [][]byte) error {
	switch {
	case len(args) > 3:
		return resp.ErrSyntax
	case len(args) == 3:
		return l.authenticate(policy, args[0], args[1], args[2])
	case policy.acceptsAnyPassword(policy.Users.defaultUser):
		return resp.Error("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	return l.authenticate(policy, args[0], []byte(DefaultUserName), args[1])
}

func (l *Login) authenticate(policy *Policy, commandName, userName, password []byte) error {
	user := cmp.Or(policy.Users.Find(userName), policy.Users.unknownUser)
	if !policy.accepts(user, password) {
		return &Denial{Reason: ReasonAuth, UserName: string(userName), Object: string(commandName)}
	}
	l.Authenticated = true
	l.setUser(user)
	return nil
}

// Select runs SELECT. Without an error its reply is OK.
func (l *Login) Select(args [][]byte) error {
	switch database, ok := resp.ParseInt(args[1]); {
	case !ok:
		return resp.ErrNotInteger
	case database < math.MinInt32 || database > math.MaxInt32:
		return resp.ErrNotInt32
	case database < 0 || database >= slot.DatabaseCount:
		return resp.ErrDatabase
	default:
		l.setDatabase(int(database))
		return nil
	}
}

// IsHTTP reports whether an unknown command is part of an HTTP request, whose
// connection must be closed: a web page can make a browser send commands in a body.
func IsHTTP(name []byte) bool { return resp.Is(name, "post") || resp.Is(name, "host:") }
