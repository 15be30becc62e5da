package live

import (
	"fmt"
	"strconv"

	"sluice/router/command"
	"sluice/wire/resp"
)

// A pipeline sends commands to Sluice's databases, and checks that none fails.
type pipeline struct {
	conn        *connection
	database    int // the connection's
	outstanding int // commands in the connection's output
}

// sendEncoded queues one command in RESP.
func (p *pipeline) sendEncoded(db int, encoded []byte) {
	p.selectDatabase(db)
	p.conn.output = append(p.conn.output, encoded...)
	p.outstanding++
}

func (p *pipeline) send(db int, args ...string) {
	p.selectDatabase(db)
	p.conn.send(args...)
	p.outstanding++
}

func (p *pipeline) selectDatabase(db int) {
	if db != p.database {
		p.database = db
		p.send(db, "SELECT", strconv.Itoa(db))
	}
}

// call queues a command, flushes, and returns that command's reply.
func (p *pipeline) call(db int, args ...string) (reply, error) {
	p.send(db, args...)
	return p.flush()
}

// flush waits for all queued commands, and returns the last reply or the first error.
func (p *pipeline) flush() (last reply, firstErr error) {
	count, sent := p.outstanding, p.conn.output
	if p.outstanding = 0; count == 0 {
		return last, nil
	}
	err := p.conn.flush()
	for i := 0; i < count && err == nil; i++ {
		if last, err = p.conn.receive(); isErrorReply(err) {
			if firstErr == nil {
				firstErr = fmt.Errorf("%s failed in Sluice: %w", describeNthCommand(sent, i), err)
			}
			err = nil
		}
	}
	if err != nil {
		return last, fmt.Errorf("a shard has not answered within %v, or its session was lost: %w", shardTimeout, err)
	}
	return last, firstErr
}

func describeNthCommand(commands []byte, index int) string {
	var request resp.Request
	for range index + 1 {
		commands, _ = request.Parse(commands)
	}
	return describeCommand(request.Args)
}

// describeCommand names a command and its first key. Other arguments may be confidential.
func describeCommand(args [][]byte) string {
	cmd, err := command.Lookup(args)
	if err != nil {
		return fmt.Sprintf("%.64q", args[0])
	}
	if keys := cmd.Keys(args, nil); len(keys) > 0 {
		return fmt.Sprintf("%s on key %.128q", cmd.Title(), args[keys[0]])
	}
	return cmd.Title()
}
