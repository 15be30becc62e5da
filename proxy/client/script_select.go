package client

import (
	"bytes"

	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// runSelectingScript runs a script that names SELECT. If it uses another database before any key of the
// client's, the shard refuses it, and it is sent once more, to that database. Later commands wait for this.
func (c *client) runSelectingScript(id slot.ID, cmd *command.Command, traits upstream.Traits, req *resp.Request) {
	args := cloneArgs(req)
	submit := func(id slot.ID, transform func(reply []byte) []byte) {
		r := c.newRequest(link.KindCommand, id, cmd, traits, resp.AppendCommand(nil, args...))
		r.Transform = transform
		c.pipeline.Submit(r)
	}
	finish := func(reply []byte) []byte {
		c.resume()
		return reply
	}
	c.suspend()
	submit(id, func(reply []byte) []byte {
		selectedSlot, found := c.findSelectedSlot(cmd, args, reply)
		if !found {
			return finish(reply)
		}
		submit(selectedSlot, finish)
		return nil
	})
}

// findSelectedSlot checks the user's permission again, since a script can return any error.
func (c *client) findSelectedSlot(cmd *command.Command, args [][]byte, reply []byte) (id slot.ID, found bool) {
	number, found := bytes.CutPrefix(bytes.TrimSpace(reply), []byte("-"+link.ErrScriptSelected))
	login, selectArgs := c.login, [][]byte{[]byte("select"), number}
	if !found || c.checkPermitted(cmdSelect, selectArgs) != nil || login.Select(selectArgs) != nil {
		return 0, false
	}
	if login.Database != 0 {
		return slot.ForDatabase(int(login.Database)), true
	}
	id, spread := cmd.Slot(args)
	return id, spread == command.OneSlot
}
