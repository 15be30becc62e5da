package command

import (
	"strings"

	"sluice/wire/resp"
)

// A Refusal is a set of Redis commands that Sluice does not have.
type Refusal struct {
	Commands string // separated by ", "
	Reason   string
}

// clusterCommands get the error by which clients tell a standalone Redis.
const clusterCommands = "CLUSTER, ASKING, READONLY, READWRITE"

// Refusals returns the commands that get a reason in place of "unknown command".
func Refusals() []Refusal { return refusals }

var refusals = []Refusal{
	{"PFDEBUG, PFSELFTEST", "they test Redis's internals"},
	{"MODULE LOAD, MODULE LOADEX, MODULE UNLOAD", "use EVAL or FUNCTION to run code on the server"},
	{"MIGRATE", "copy a key to another server with DUMP and RESTORE"},
	{"MOVE, SWAPDB", "nothing crosses databases"},
	{"ACL LOAD, ACL SAVE", "there is no ACL file, since ACL SETUSER stores users in the cluster"},
	{"CLIENT NO-EVICT, CLIENT NO-TOUCH", "eviction is set for each database, with sluice db"},
	{"OBJECT REFCOUNT", "values are not shared"},
	{"CONFIG REWRITE", "CONFIG SET stores its changes itself; other settings are flags or environment variables"},
	{"REPLICAOF, SLAVEOF, SYNC, PSYNC, REPLCONF, FAILOVER", "shards replicate by themselves: see --replicas and sluice failover"},
	{"SHUTDOWN", "stop a process with SIGTERM"},
	{"DEBUG, SCRIPT DEBUG", "look inside with INFO, SLOWLOG or sluice top"},
	{clusterCommands, "to clients it is one standalone server"},
}

// refusalErrors is keyed by lower-case names such as "config set".
var refusalErrors = func() map[string]error {
	errs := map[string]error{}
	for _, r := range refusals {
		for name := range strings.SplitSeq(r.Commands, ", ") {
			err := resp.Error("ERR " + name + " is not supported by Sluice: " + r.Reason)
			if r.Commands == clusterCommands {
				err = "ERR This instance has cluster support disabled"
			}
			errs[strings.ToLower(name)] = err
		}
	}
	return errs
}()

// refuse returns the error for a refused command or subcommand, or nil.
func refuse(container string, word []byte) error {
	return refusalErrors[container+strings.ToLower(string(word[:min(len(word), resp.MaxQuoted)]))]
}
