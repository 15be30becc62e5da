package engine

import (
	"encoding/json"
	"slices"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/shardd/script"
	"sluice/wire/link"
)

// accessControl checks what a proxy cannot check on arrival: the commands of scripts,
// and those of transactions and waiters, whose rules may have changed since.
type accessControl struct {
	engine *Engine
	users  *acl.Users
	userID uint64 // of the request being run

	denials      []acl.LogEntry // of that request, newest first
	denialOrigin *Origin
	channel      []byte // the buffer of qualifyChannel
}

func (a *accessControl) init(e *Engine) {
	a.engine, a.users, e.executor.CanReadAnyKey = e, acl.NewUsers(), a.canReadAnyKey
	e.executor.GetHomeDatabase = func() int { return int(a.getUser().HomeDatabase) }
	e.scripts.tenants = tenantScripts{engine: e, loadedSinceFlush: map[slot.ID]map[script.Digest]bool{}}
}

// getUser returns the user of the request being run.
func (a *accessControl) getUser() *acl.User { return a.users.FindByID(a.userID) }

// authorize returns the error for a command that the request's user may not run, and keeps the denial for sendDenials.
func (a *accessControl) authorize(origin *Origin, context acl.Context, cmd *command.Command, args [][]byte) error {
	user := a.getUser()
	if user.IsUnrestricted() {
		return nil
	}
	denial := user.Check(cmd, args, a.engine.executor.getDatabase())
	if denial == nil {
		return nil
	}
	a.denials, a.denialOrigin = acl.AddLogEntry(a.denials, denial.MakeLogEntry(context, user)), origin
	return denial.MakeError(context)
}

// authorizeInScript is authorize for redis.call.
func (a *accessControl) authorizeInScript(cmd *command.Command, args [][]byte) error {
	return a.authorize(a.engine.long.to.origin, acl.ContextScript, cmd, args)
}

// isAllowed is redis.acl_check_cmd.
func (a *accessControl) isAllowed(cmd *command.Command, args [][]byte) bool {
	return a.getUser().Check(cmd, args, a.engine.executor.getDatabase()) == nil
}

// canReadAnyKey reports whether the SORT in args may follow patterns. One that is replayed was allowed to.
func (a *accessControl) canReadAnyKey(args [][]byte) bool {
	if a.engine.keys.Replaying {
		return true
	}
	cmd, _ := command.Lookup(args)
	return a.getUser().CanReadAnyKey(cmd, args, a.engine.executor.getDatabase())
}

// qualifyChannel returns the qualified form of a channel of the request's user. It is valid until the next call.
func (a *accessControl) qualifyChannel(name []byte) []byte {
	return a.getUser().QualifyChannel(&a.channel, name)
}

// listOwnChannels returns the channels or patterns of the request's user that have subscribers, unqualified and sorted.
func (a *accessControl) listOwnChannels(namespace link.Namespace) (names []string) {
	user := a.getUser()
	for _, name := range a.engine.config.Hub.ListSubscribed(namespace) {
		if qualified := []byte(name); user.OwnsChannel(qualified) {
			names = append(names, string(acl.UnqualifyChannel(qualified)))
		}
	}
	return names
}

// sendDenials gives the proxy the denials of the request that has just been answered, for ACL LOG.
func (a *accessControl) sendDenials() {
	slices.Reverse(a.denials)
	body, _ := json.Marshal(a.denials) // numbers and bytes cannot fail to encode
	a.denialOrigin.Peer.Send(&link.Frame{Kind: link.KindDenials, Client: a.engine.executor.client, Body: body}, false)
	a.denials, a.denialOrigin = nil, nil
}

// canSeeRequest reports whether the request being run is of a tenant that the user with userID may see.
func (a *accessControl) canSeeRequest(userID uint64) bool {
	return a.users.FindByID(userID).CanSeeTenant(a.getUser().Tenant)
}
