package node

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// dispatch runs or submits a command. An error other than errMustWait is its reply.
func (c *localClient) dispatch(args [][]byte) error {
	if acl.IsHTTP(args[0]) {
		c.close()
		return nil
	}
	if resp.Is(args[0], "sluice") {
		return c.runSluiceCommand(args)
	}
	cmd, err := command.Lookup(args)
	if err == nil {
		err = c.login.Permit(cmd, args)
	}
	if err != nil {
		return err
	}
	kind, raw := link.KindCommand, c.command.Raw
	if cmd.Blocks(args) {
		kind = link.KindWait
	}
	switch {
	case cmd.Route == command.Local:
		return c.runLocal(cmd, args)
	case c.login.Database > 0 && cmd.Name != "flushall":
		return c.submit(kind, slot.ForDatabase(int(c.login.Database)), raw)
	case cmd.Route == command.ByCursor:
		return c.submit(link.KindAllSlots, 0, c.skipForeignSlots(args))
	case cmd.Route == command.AllSlots:
		return c.submit(link.KindAllSlots, 0, raw)
	}
	switch id, spread := cmd.Slot(args); spread {
	case command.OneSlot:
		return c.submit(kind, id, raw)
	case command.CrossSlot:
		return c.submit(link.KindCheck, 0, raw)
	default:
		return c.submit(link.KindCommand, link.NoSlot, raw)
	}
}

// skipForeignSlots returns a SCAN of this shard's part of database 0. The engine stops at
// a slot of another shard, where a proxy would go on, so the cursor is moved past those.
func (c *localClient) skipForeignSlots(args [][]byte) []byte {
	cursor, err := strconv.ParseUint(string(args[1]), 10, 64)
	if err != nil || cursor>>32 >= slot.HashCount {
		return c.command.Raw
	}
	owned := c.node.engine.NextOwned(slot.ID(cursor >> 32))
	args[1] = strconv.AppendUint(nil, max(cursor, uint64(owned)<<32), 10)
	return resp.AppendCommand(nil, args...)
}

// runLocal answers the few of a proxy's own commands that make sense on one shard.
func (c *localClient) runLocal(cmd *command.Command, args [][]byte) error {
	n := c.node
	switch family, _, _ := strings.Cut(cmd.Name, "|"); {
	case cmd.Name == "auth":
		return c.replyOK(c.login.Auth(&n.policy, args))
	case cmd.Name == "hello":
		_, err := c.login.Hello(&n.policy, &c.reply, args, c.id)
		return err
	case cmd.Name == "select":
		return c.replyOK(c.login.Select(args))
	case cmd.Name == "script|kill" || cmd.Name == "function|kill":
		return c.replyOK(n.engine.KillScript(family == "function", acl.InternalUserID))
	case cmd.Name == "info":
		return c.writeInfo()
	case cmd.Name == "quit":
		c.reply.OK()
		c.finish()
		return nil
	case family == "command":
		return command.WriteCommandReply(&c.reply, cmd, args)
	case slices.Contains([]string{"ping", "echo", "time", "slowlog"}, family):
		return c.submit(link.KindShard, 0, c.command.Raw)
	case family == "script":
		return c.submit(link.KindCommand, link.NoSlot, c.command.Raw)
	default:
		return resp.Error("ERR this is a shard's own port: send " + strings.ToUpper(family) + " to a proxy")
	}
}

func (c *localClient) replyOK(err error) error {
	if err == nil {
		c.reply.OK()
	}
	return err
}

// writeInfo is a short INFO about this shard alone. SLUICE STATS has the rest.
func (c *localClient) writeInfo() error {
	if c.node.role == joining {
		return resp.Error("LOADING the shard is still loading")
	}
	stats := c.node.Stats()
	text := fmt.Appendf(nil, "# Server\r\nsluice_version:%s\r\nshard_id:%s\r\ndurability:%s\r\nused_memory:%d\r\nblocked_clients:%d\r\n",
		c.node.config.Version, stats.ID, stats.Durability, stats.Memory, stats.TotalWaiters())
	for _, outcome := range slices.Sorted(maps.Keys(stats.Waits)) {
		text = fmt.Appendf(text, "waits_%s:%d\r\n", outcome, stats.Waits[outcome])
	}
	text = append(text, "\r\n# Keyspace\r\n"...)
	for _, db := range slices.Sorted(maps.Keys(stats.Databases)) {
		if counts := stats.Databases[db]; counts.Keys > 0 {
			text = fmt.Appendf(text, "db%d:keys=%d,expires=%d\r\n", db, counts.Keys, counts.Expiring)
		}
	}
	c.reply.Verbatim("txt", string(text))
	return nil
}
