package client

import (
	"encoding/json"
	"errors"
	"strings"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/wire/link"
)

var cmdACLDelUser = command.Named("acl|deluser")

// applyUsers adopts the users in the worker's settings. The shards check blocked commands when they wake.
func (w *Worker) applyUsers() {
	hasAdded, hasChanged := w.config.Policy.Users.Update(w.settings)
	if hasAdded || hasChanged { // no request may reach a shard ahead of its user's rules
		w.sendSettings(w.pool.ListLinks(nil)...)
	}
	if !hasChanged {
		return
	}
	for _, c := range w.listClients() {
		c.login.Refresh(&w.config.Policy)
		switch isDeleted := c.login.User.IsDeleted(); {
		case isDeleted && c.execState.isMidCommand() && (c.lastCommand == uint16(cmdACLDelUser.ID+1) || c.lastCommand == uint16(cmdExec.ID+1)):
			c.stopCommands() // it may be deleting its own user, and gets the reply
		case isDeleted || c.hasForbiddenSubscription():
			c.disconnect()
		}
	}
}

func (c *client) hasForbiddenSubscription() bool {
	if c.subscriber == nil {
		return false
	}
	for namespace := range link.NamespaceCount {
		for _, name := range c.subscriber.ListNames(namespace) {
			if !c.login.User.CanStaySubscribed([]byte(name), namespace == link.Patterns) {
				return true
			}
		}
	}
	return false
}

// qualifyChannel returns the qualified form of one of the client's channels or patterns. It is valid until the next call.
func (c *client) qualifyChannel(name []byte) []byte {
	return c.login.User.QualifyChannel(&c.worker.scratch.channel, name)
}

// finishLogin follows AUTH or HELLO, and returns their error. The pipeline is empty, so no request changes its user.
func (c *client) finishLogin(cmd *command.Command, err error) error {
	if err != nil {
		c.logIfDenied(cmd, err)
		return err
	}
	if c.pipeline.UserID = c.login.User.ID; c.hasForbiddenSubscription() {
		c.stopCommands()
	}
	return nil
}

// resetLogin gives the connection the login of a new one.
func (c *client) resetLogin() { c.login, c.pipeline.UserID = c.worker.config.Policy.NewLogin(), 0 }

// logIfDenied adds the error of a command to ACL LOG, if it is a denial.
func (c *client) logIfDenied(cmd *command.Command, err error) {
	denial, ok := errors.AsType[*acl.Denial](err)
	if !ok {
		return
	}
	context := acl.ContextTopLevel
	if tx := c.transaction; tx != nil && (tx.open || tx.splice != nil) {
		context = acl.ContextTransaction
	}
	c.lastCommand = uint16(cmd.ID + 1)
	c.worker.logDenial(denial.MakeLogEntry(context, c.login.User), c)
}

// admitQueuedCommand checks a transaction's local command again, since the rules may have changed. If it is denied, it replies.
func (c *client) admitQueuedCommand(cmd *command.Command, args [][]byte) (isAllowed bool) {
	denial := c.login.User.Check(cmd, args, int(c.login.Database))
	if denial != nil {
		c.logIfDenied(cmdExec, denial)
		c.replyError(denial.MakeError(acl.ContextTransaction))
	}
	return denial == nil
}

// logShardDenials handles a KindDenials.
func (w *Worker) logShardDenials(f *link.Frame) {
	var entries []acl.LogEntry
	if json.Unmarshal(f.Body, &entries) != nil {
		return
	}
	for _, entry := range entries {
		if entry.Reason < acl.ReasonCount {
			w.logDenial(entry, w.clients[f.Client])
		}
	}
}

// logDenial takes nil for a client that has closed.
func (w *Worker) logDenial(entry acl.LogEntry, c *client) {
	var clientInfo string
	if c != nil {
		clientInfo = strings.TrimSuffix(describeClient(c), "\n")
	}
	w.counters.Denials[entry.Reason] += entry.Count
	w.denials.Add(entry, clientInfo, w.loop.WallTime())
}
