package client

import (
	"fmt"
	"slices"
)

// A connState says how far a connection is from being closed.
type connState uint8

const (
	connUnchanged  connState = iota // only in connTransitions
	connOpen                        // commands run, and replies are written
	connHalfClosed                  // the peer has sent EOF; the commands received still run
	connDetached                    // the socket is lost; the commands received still run
	connClosing                     // no more commands run; the replies that are due are written
	connLingering                   // nothing more is written; it closes once its pops are acknowledged
	connClosed                      // its requests still run to their end
	connStateCount
)

type connEvent uint8

const (
	eventEOF             connEvent = iota
	eventSocketLost                // whoever closed it
	eventCommandsStopped           // by QUIT, a protocol error, a drain, or a wait that was abandoned
	eventOutputEnded               // all replies are written, or the next cannot be
	connEventCount
)

var connTransitions = [connStateCount][connEventCount]connState{
	connOpen: {
		eventEOF: connHalfClosed, eventSocketLost: connDetached, eventCommandsStopped: connClosing, eventOutputEnded: connLingering,
	},
	connHalfClosed: {eventSocketLost: connDetached, eventCommandsStopped: connClosing, eventOutputEnded: connLingering},
	connDetached:   {eventCommandsStopped: connClosed, eventOutputEnded: connClosed},
	connClosing:    {eventSocketLost: connClosed, eventOutputEnded: connLingering},
	connLingering:  {eventSocketLost: connClosed},
}

func (s connState) runsCommands() bool { return s <= connDetached }
func (s connState) hasSocket() bool    { return s != connDetached && s != connClosed }
func (s connState) isWritable() bool   { return s <= connClosing && s != connDetached }

// handleEvent is the only place that changes connState. What must follow the
// delivery of the replies that are due is left to flush.
func (c *client) handleEvent(event connEvent) {
	previous, next := c.connState, connTransitions[c.connState][event]
	if next != connUnchanged {
		c.connState = next
		c.markDirty()
	}
	if previous.hasSocket() && !c.connState.hasSocket() {
		delete(c.worker.clients, c.getID())
	}
	if !c.connState.isWritable() {
		c.output.discard()
	}
	if event != eventCommandsStopped {
		c.pipeline.Close()
	}
	switch c.execState {
	case execBlocked:
		c.worker.pool.Abandon(c.pipeline.Tail())
	case execHeld, execPaused: // the client will repeat this pipeline
		c.setExecState(execReady)
		c.stopCommands()
	}
}

// An execState says what a client's next command waits for.
type execState uint8

const (
	execReady           execState = iota
	execAwaitingReplies           // the pipeline is to be empty
	execBlocked                   // a blocking command is the last in the pipeline
	execHeld                      // the input needs an absent shard
	execPaused                    // CLIENT PAUSE holds the next command
	execSuspended                 // a command is being arranged in several steps
	execSplicing                  // EXEC's local commands are being run
)

// execTransitions lists the states that may follow each state.
var execTransitions = [...][]execState{
	execReady:           {execAwaitingReplies, execBlocked, execHeld, execPaused, execSuspended},
	execAwaitingReplies: {execReady},
	execBlocked:         {execReady},
	execHeld:            {execReady},
	execPaused:          {execReady},
	execSuspended:       {execReady, execSplicing},
	execSplicing:        {execReady, execSuspended},
}

func (c *client) setExecState(next execState) {
	if !slices.Contains(execTransitions[c.execState], next) {
		panic(fmt.Sprintf("client %d: no transition from state %d to %d", c.getID(), c.execState, next))
	}
	c.execState = next
}

// isMidCommand reports whether part of a reply has yet to be made.
func (s execState) isMidCommand() bool { return s >= execSuspended }
