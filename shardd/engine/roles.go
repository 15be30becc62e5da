package engine

import (
	"bytes"
	"slices"

	"sluice/router/command"
	"sluice/wire/resp"
)

// A write describes a command, a transaction or a script that asks for memory.
type write struct {
	writeShape
	size     int64 // of its arguments
	roles    role  // of its commands, combined
	isAtomic bool  // a transaction or a script
}

// isEnqueue reports whether only a producer sends such a write, unless it has just removed a job.
// A string that is stored together with other updates or a message is typically a job's result.
func (w *write) isEnqueue() bool {
	return w.roles&roleRemove == 0 && (w.roles&rolePush != 0 || w.roles == roleStore)
}

// A role is a set of things that commands do to queues and to memory.
type role uint8

const (
	roleRemove  role = 1 << iota // takes or acknowledges a job
	rolePush                     // appends to a list or stream
	roleStore                    // writes a string
	roleLock                     // SET with NX and an expiry
	roleUpdate                   // adds data in another way
	rolePublish                  // sends a message

	rolesThatAdd = rolePush | roleStore | roleLock | roleUpdate
)

var commandRoles = func() []role {
	roles := make([]role, len(command.Commands()))
	for _, cmd := range command.Commands() {
		switch cmd.Name {
		case "lpop", "rpop", "lmpop", "blpop", "brpop", "blmpop", "lmove", "blmove", "rpoplpush", "brpoplpush", "lrem",
			"zpopmin", "zpopmax", "zmpop", "bzpopmin", "bzpopmax", "bzmpop", "zrem", "spop",
			"xreadgroup", "xclaim", "xautoclaim", "xack", "xackdel", "xnack":
			roles[cmd.ID] = roleRemove
		case "lpush", "rpush", "lpushx", "rpushx", "linsert", "xadd":
			roles[cmd.ID] = rolePush
		case "set", "setex", "psetex", "setnx", "getset", "mset", "msetnx", "append", "setrange":
			roles[cmd.ID] = roleStore
		case "publish":
			roles[cmd.ID] = rolePublish
		default:
			if cmd.Is(command.DenyOOM) {
				roles[cmd.ID] = roleUpdate
			}
		}
	}
	return roles
}()

func getRole(cmd *command.Command, args [][]byte) role {
	hasOption := func(name string) bool {
		return slices.ContainsFunc(args[3:], func(arg []byte) bool { return resp.Is(arg, name) })
	}
	if cmd.Name == "set" && hasOption("nx") && (hasOption("ex") || hasOption("px")) {
		return roleLock
	}
	if cmd.Name == "lpush" && len(args) == 3 && isCeleryRetry(args[2]) {
		return roleRemove | rolePush
	}
	return commandRoles[cmd.ID]
}

// isCeleryRetry reports whether a job is a Celery message that replaces one just taken. A worker pushes it on a
// connection that has never popped, so only the message's headers tell it from a producer's. Refusing it would lose the task.
func isCeleryRetry(job []byte) bool {
	_, count, found := bytes.Cut(job, []byte(`"retries": `))
	return found && len(count) > 0 && '1' <= count[0] && count[0] <= '9' && bytes.Contains(job, []byte(`"delivery_tag": `))
}
