package acl

import (
	"slices"

	"sluice/wire/resp"
)

// ErrClientName refuses a name that IsPlainWord does not accept.
const ErrClientName resp.Error = "ERR Client names cannot contain spaces, newlines or special characters."

// IsPlainWord reports whether text can stand unquoted in a line of CLIENT LIST.
func IsPlainWord(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b < '!' || b > '~' })
}

type helloOptions struct {
	proto       resp.Proto
	credentials [][]byte
	name        []byte
}

func parseHello(args [][]byte, current resp.Proto) (helloOptions, error) {
	options := helloOptions{proto: current}
	if len(args) == 1 {
		return options, nil
	}
	version, ok := resp.ParseInt(args[1])
	if !ok {
		return options, resp.Error("ERR Protocol version is not an integer or out of range")
	}
	if version < 2 || version > 3 {
		return options, resp.ErrNoProto
	}
	options.proto = resp.Proto(version)
	for rest := args[2:]; len(rest) > 0; {
		switch {
		case resp.Is(rest[0], "auth") && len(rest) >= 3:
			options.credentials, rest = rest[1:3], rest[3:]
		case resp.Is(rest[0], "setname") && len(rest) >= 2:
			if options.name, rest = rest[1], rest[2:]; !IsPlainWord(options.name) {
				return options, ErrClientName
			}
		default:
			return options, resp.Error("ERR Syntax error in HELLO option " + resp.Quote(rest[0], resp.MaxQuoted))
		}
	}
	return options, nil
}

// Hello runs HELLO and writes its reply. It returns the argument of SETNAME, or nil.
func (l *Login) Hello(policy *Policy, w *resp.Writer, args [][]byte, clientID uint64) (name []byte, err error) {
	options, err := parseHello(args, l.Proto)
	if err == nil && options.credentials != nil {
		err = l.authenticate(policy, args[0], options.credentials[0], options.credentials[1])
	}
	if err != nil {
		return nil, err
	}
	if !l.Authenticated {
		return nil, resp.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the " +
			"RESP protocol version at the same time")
	}
	l.Proto, w.Proto = options.proto, options.proto
	writeKey := func(key string) *resp.Writer {
		w.BulkString(key)
		return w
	}
	w.Map(7)
	writeKey("server").BulkString("redis")
	writeKey("version").BulkString(resp.RedisVersion)
	writeKey("proto").Int(int64(l.Proto))
	writeKey("id").Int(int64(clientID))
	writeKey("mode").BulkString("standalone")
	writeKey("role").BulkString("master")
	writeKey("modules").Array(0)
	return options.name, nil
}

// MayChangeTenant reports whether AUTH or HELLO names another user, and either that user or the current one is a tenant's.
// It ignores the password, so that its result does not reveal whether that is correct.
func (l *Login) MayChangeTenant(policy *Policy, args [][]byte) bool {
	name := []byte(DefaultUserName)
	if resp.Is(args[0], "hello") {
		options, err := parseHello(args, l.Proto)
		if err != nil || options.credentials == nil {
			return false
		}
		name = options.credentials[0]
	} else if len(args) > 2 {
		name = args[1]
	}
	named := policy.Users.Find(name)
	return named != l.User && (l.User.Tenant != "" || named != nil && named.Tenant != "")
}
