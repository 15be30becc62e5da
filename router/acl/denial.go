package acl

import "sluice/wire/resp"

// A Reason says which permission was missing. A later one is more specific.
type Reason uint8

// The reasons.
const (
	noReason Reason = iota
	ReasonDatabase
	ReasonCommand
	ReasonKey
	ReasonChannel
	ReasonAuth
	ReasonCount
)

// String returns the reason as ACL LOG names it.
func (r Reason) String() string {
	return [ReasonCount]string{"", "database", "command", "key", "channel", "auth"}[r]
}

// A Context says where a denied command was to run, as ACL LOG names it.
type Context string

// The contexts.
const (
	ContextTopLevel    Context = "toplevel"
	ContextTransaction Context = "multi"
	ContextScript      Context = "lua"
)

// A Denial is the error of a request that its user may not run, or of a failed login.
type Denial struct {
	Reason   Reason
	UserName string
	Object   string // the command, key, channel or database at fault
}

// Error returns the reply to the request.
func (d *Denial) Error() string {
	if d.Reason == ReasonAuth {
		return string(resp.ErrWrongPass)
	}
	return "NOPERM " + d.summarize()
}

func (d *Denial) summarize() string {
	switch d.Reason {
	case ReasonCommand:
		return d.Explain()
	case ReasonDatabase:
		return "No permissions to access database"
	}
	return "No permissions to access a " + d.Reason.String()
}

// Explain returns the reply to ACL DRYRUN.
func (d *Denial) Explain() string {
	start, object := "User "+d.UserName+" has no permissions to ", string(resp.BeforeNUL([]byte(d.Object)))
	switch d.Reason {
	case ReasonCommand:
		return start + "run the '" + object + "' command"
	case ReasonDatabase:
		return start + "access database " + object
	}
	return start + "access the '" + object + "' " + d.Reason.String()
}

// MakeError returns the reply in a context. In a transaction, that is for a command that was allowed when it was queued.
func (d *Denial) MakeError(context Context) error {
	switch context {
	case ContextScript:
		return resp.Error("ERR ACL failure in script: " + d.summarize())
	case ContextTransaction:
		return resp.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
			"This command is no longer allowed for the following reason: no permission" + [ReasonCount]string{
			ReasonCommand: " to execute the command or subcommand",
			ReasonKey:     " to touch the specified keys",
			ReasonChannel: " to access one of the channels used as arguments",
		}[d.Reason])
	}
	return d
}
