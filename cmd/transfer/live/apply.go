package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

// An applier turns the replication stream into commands on Sluice's databases. It sends the commands
// of a transaction one by one, since they may span slots and databases.
type applier struct {
	replica     *replica
	destination *destination
	console     *console

	pipeline
	sourceDatabase int
	commandCount   atomic.Int64

	inTransaction, hasTransactionSlot bool
	transactionSlot                   slot.ID
	hasWarnedOfSlots                  bool
	owesAcknowledgement               bool
}

// run returns nil at the end of the stream. It stops only between batches, so that no command is left in flight.
func (a *applier) run(ctx context.Context) error {
	for reader := (batchReader{input: a.replica.stream}); ctx.Err() == nil; {
		batch, err := reader.readBatch()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := a.applyBatch(ctx, batch); err != nil {
			return err
		}
		if a.replica.appliedOffset.Add(int64(len(batch))); a.owesAcknowledgement {
			a.owesAcknowledgement = false
			a.replica.requestAcknowledgement()
		}
	}
	return context.Cause(ctx)
}

func (a *applier) applyBatch(ctx context.Context, batch []byte) (err error) {
	var request resp.Request
	for isWhole := true; len(batch) > 0 && isWhole && err == nil; {
		if batch, isWhole = request.Parse(batch); len(request.Args) > 0 {
			err = a.applyCommand(ctx, &request)
		}
	}
	if _, flushErr := a.flush(); flushErr != nil {
		return flushErr
	}
	return err
}

// applyCommand handles the commands that do not belong to one database.
func (a *applier) applyCommand(ctx context.Context, request *resp.Request) (err error) {
	switch name, args := request.Args[0], request.Args; {
	case isAnyOf(name, "ping", "publish", "spublish", "script"):
		// Messages and cached scripts are not data, and Sluice's other databases share both.
	case isAnyOf(name, "multi", "exec"):
		a.inTransaction, a.hasTransactionSlot = resp.Is(name, "multi"), false
	case resp.Is(name, "select") && len(args) == 2:
		a.sourceDatabase, err = strconv.Atoi(string(args[1]))
	case resp.Is(name, "replconf"):
		a.owesAcknowledgement = true
	case isAnyOf(name, "eval", "evalsha"):
		return errVerbatimScripts
	case resp.Is(name, "function") && len(args) > 1:
		return a.applyFunctionCommand(ctx, args)
	case resp.Is(name, "flushall"):
		return a.flushDatabases(a.destination.listDatabases()...)
	case resp.Is(name, "swapdb") && len(args) == 3:
		if slices.ContainsFunc(args[1:], a.isCopiedDatabase) {
			return fmt.Errorf("%w: the source ran SWAPDB", errNewCopy)
		}
	case isAnyOf(name, "move", "copy") && len(args) >= 3:
		return a.applyTransfer(ctx, args)
	default:
		return a.applyToDatabase(ctx, request)
	}
	return err
}

// errVerbatimScripts is for Redis 6.2. A script could select other databases, and take another course in Sluice.
var errVerbatimScripts = errors.New("the source replicates scripts in place of their effects: run `CONFIG SET lua-replicate-commands yes` on it")

func (a *applier) isCopiedDatabase(number []byte) bool {
	source, _ := strconv.Atoi(string(number))
	_, isCopied := a.destination.Databases.Lookup(source)
	return isCopied
}

func (a *applier) applyToDatabase(ctx context.Context, request *resp.Request) error {
	db, isCopied, err := a.destination.resolveDatabase(ctx, a.sourceDatabase)
	if !isCopied || err != nil {
		return err
	}
	args := request.Args
	cmd, err := command.Lookup(args)
	switch {
	case cmd == nil:
		return fmt.Errorf("the source ran %.64q in database %d, and Sluice lacks that command", args[0], a.sourceDatabase)
	case err != nil:
		return fmt.Errorf("the source ran %s in a form that Sluice lacks: %w", cmd.Title(), err)
	case cmd.Blocks(args):
		return fmt.Errorf("the source replicated %s, which could block", cmd.Title())
	}
	if a.commandCount.Add(1); cmd.Name == "flushdb" {
		return a.flushDatabases(db)
	}
	if db == 0 && a.spansSlots(cmd, args) {
		return a.sendAcrossSlots(cmd, args)
	}
	if rewritten := rewriteCommand(cmd, args); rewritten != nil {
		a.send(db, toStrings(rewritten)...)
	} else {
		a.sendEncoded(db, request.Raw)
	}
	return nil
}

// spansSlots reports whether database 0 would refuse a command. It warns of that, and of a transaction that it would refuse.
func (a *applier) spansSlots(cmd *command.Command, args [][]byte) bool {
	id, spread := cmd.Slot(args)
	isRefused := spread == command.CrossSlot && cmd.Route != command.Split
	// The source also wraps the deletion of expired keys in transactions.
	if a.inTransaction && spread != command.NoKeys && cmd.Name != "del" && cmd.Name != "unlink" {
		if a.hasTransactionSlot && id != a.transactionSlot {
			a.warnOfSlots("a transaction or script with " + describeCommand(args))
		}
		a.transactionSlot, a.hasTransactionSlot = id, true
	}
	if isRefused {
		a.warnOfSlots(describeCommand(args))
	}
	return isRefused
}

func (a *applier) warnOfSlots(what string) {
	if !a.hasWarnedOfSlots {
		a.hasWarnedOfSlots = true
		a.console.printLine("Warning: the source ran %s across slots. The import applies it, but on database 0 the application "+
			"will get CROSSSLOT errors. Import into a numbered database instead, as with --map 0:3.", what)
	}
}

// flushDatabases waits before and after each FLUSHDB, since a pipeline is ordered only within a slot.
func (a *applier) flushDatabases(databases ...int) error {
	_, err := a.flush()
	for i := 0; i < len(databases) && err == nil; i++ {
		_, err = a.call(databases[i], "FLUSHDB")
	}
	return err
}

// applyTransfer applies MOVE or COPY, which the source replicates only if it has succeeded.
func (a *applier) applyTransfer(ctx context.Context, args [][]byte) (err error) {
	isMove, otherDatabase := resp.Is(args[0], "move"), a.sourceDatabase
	from, to := keyRef{key: string(args[1])}, keyRef{key: string(args[2])}
	if isMove {
		to.key = from.key
		otherDatabase, err = strconv.Atoi(string(args[2]))
	}
	for i := 3; i+1 < len(args) && err == nil; i++ {
		if resp.Is(args[i], "db") {
			otherDatabase, err = strconv.Atoi(string(args[i+1]))
		}
	}
	var hasFrom, hasTo bool
	if err == nil {
		from.db, hasFrom, err = a.destination.resolveDatabase(ctx, a.sourceDatabase)
	}
	if err == nil {
		to.db, hasTo, err = a.destination.resolveDatabase(ctx, otherDatabase)
	}
	if hasFrom || hasTo {
		a.commandCount.Add(1)
	}
	switch {
	case err != nil:
		return err
	case hasTo && !hasFrom:
		return fmt.Errorf("%w: the source ran %s on key %.128q of database %d, which --map does not name", errNewCopy, args[0], from.key, a.sourceDatabase)
	case hasTo && isMove:
		return a.moveKey(from, to)
	case hasTo && from.db == to.db && from.db != 0:
		a.send(to.db, "COPY", from.key, to.key, "REPLACE")
	case hasTo:
		return a.copyKey(from, to)
	case hasFrom && isMove:
		a.send(from.db, "DEL", from.key)
	}
	return nil
}

// applyFunctionCommand deletes only libraries that the import has added, since all of Sluice's databases share them.
func (a *applier) applyFunctionCommand(ctx context.Context, request [][]byte) error {
	args := toStrings(request)
	a.commandCount.Add(1)
	switch subcommand, last := request[1], request[len(request)-1]; {
	case resp.Is(subcommand, "flush"):
		return a.destination.RemoveAddedFunctions(ctx)
	case resp.Is(subcommand, "delete") && !a.destination.HasAddedFunction(string(last)):
		return nil
	case resp.Is(subcommand, "restore") && len(args) == 4 && resp.Is(last, "flush"):
		if err := a.destination.RemoveAddedFunctions(ctx); err != nil {
			return err
		}
		args[3] = "REPLACE"
	}
	return a.destination.TrackFunctions(ctx, func() error {
		_, err := a.call(a.database, args...)
		return err
	})
}
