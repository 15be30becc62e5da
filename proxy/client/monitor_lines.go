package client

import (
	"fmt"
	"strings"

	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// maxMonitoredSize bounds the bytes of arguments that one line shows.
const maxMonitoredSize = 4 << 20

// monitoredLines keeps a client's lines in the order of its commands. A line waits for the replies to
// the earlier commands, since those of transactions and scripts bring lines of their own.
type monitoredLines struct {
	deferred []deferredLine
	traced   []tracedLine // of the transaction whose reply is being written
}

type deferredLine struct {
	text        []byte // what follows the time
	afterSerial uint64
}

type tracedLine struct {
	text   []byte
	origin link.TraceOrigin
}

// routeMonitored is route while there is a monitor.
func (c *client) routeMonitored(cmd *command.Command, req *resp.Request) {
	if c.monitored == nil {
		c.monitored = new(monitoredLines)
	}
	afterSerial := c.pipeline.GetLastSerial()
	c.requestFlags |= link.FlagMonitored
	c.route(cmd, req)
	if c.requestFlags &^= link.FlagMonitored; c.execState == execAwaitingReplies || cmd.IsAdministrative() {
		return
	}
	if cmd == cmdExec { // it follows its commands
		afterSerial = c.pipeline.GetLastSerial()
	}
	c.monitored.deferred = append(c.monitored.deferred, deferredLine{c.formatOwnLine(cmd, req.Args), afterSerial})
	c.releaseLines()
}

func (c *client) releaseLines() {
	m := c.monitored
	for ; len(m.deferred) > 0 && !c.isSplicing() && c.pipeline.HasDelivered(m.deferred[0].afterSerial); m.deferred = m.deferred[1:] {
		c.emitLine(m.deferred[0].text)
	}
	if !c.worker.monitors.isActive && c.pipeline.Head() == nil && !c.isSplicing() {
		c.monitored = nil
	}
}

func (c *client) emitLine(text []byte) {
	now := c.worker.loop.WallTime()
	c.worker.monitors.addLine(c.login.User.Tenant, fmt.Appendf(nil, "+%d.%06d %s\r\n", now.Unix(), now.Nanosecond()/1000, text))
}

// cutTrace keeps the commands that a shard has put before a reply, and returns the rest.
func (c *client) cutTrace(reply []byte) []byte {
	if len(reply) == 0 || reply[0] != link.TraceMarker {
		return reply
	}
	trace, rest, _ := resp.CutReply(reply[1:])
	for _, entry := range splitElements(trace) {
		fields := splitElements(entry)
		origin, database := link.TraceOrigin(sumIntegers(fields[:1])), int(sumIntegers(fields[1:2]))
		source, args := "lua", fields[2:]
		if origin == link.TraceTransaction {
			source = c.describeAddr()
		}
		for i := range args {
			args[i] = getText(args[i])
		}
		c.monitored.traced = append(c.monitored.traced, tracedLine{formatLine(database, source, args), origin})
	}
	return rest
}

// emitTraced emits the next traced command, with those of its script.
func (c *client) emitTraced() {
	m := c.monitored
	for isFirst := true; m != nil && len(m.traced) > 0 && (isFirst || m.traced[0].origin == link.TraceScript); isFirst = false {
		c.emitLine(m.traced[0].text)
		m.traced = m.traced[1:]
	}
}

// finishMonitoredReply emits the lines that a reply has brought, unless continueExec is to.
func (c *client) finishMonitoredReply() {
	for !c.isSplicing() && len(c.monitored.traced) > 0 {
		c.emitTraced()
	}
	c.releaseLines()
}

// emitSpliced emits the line of a transaction's command that the proxy has run.
func (c *client) emitSpliced(cmd *command.Command, args [][]byte, isTraced bool) {
	if isTraced {
		c.emitTraced()
	} else if c.monitored != nil && !cmd.IsAdministrative() {
		c.emitLine(c.formatOwnLine(cmd, args))
	}
}

func (c *client) describeAddr() string {
	p := c.editProfile()
	if p.remoteAddr, p.localAddr = c.getAddrs(); strings.Contains(p.localAddr, "/") {
		return "unix:" + p.localAddr
	}
	return p.remoteAddr
}

func (c *client) formatOwnLine(cmd *command.Command, args [][]byte) []byte {
	if cmd == cmdAuth || cmd == cmdHello {
		args = redactCredentials(args)
	}
	return formatLine(int(c.login.Database), c.describeAddr(), args)
}

// redactCredentials replaces the arguments of AUTH, or the two that follow AUTH in HELLO.
func redactCredentials(args [][]byte) (redacted [][]byte) {
	hiddenCount := 0
	for i, arg := range args {
		switch {
		case hiddenCount > 0:
			arg, hiddenCount = []byte("(redacted)"), hiddenCount-1
		case i == 0 && resp.Is(arg, "auth"):
			hiddenCount = len(args)
		case resp.Is(arg, "auth") && !resp.Is(args[i-1], "setname"):
			hiddenCount = 2
		}
		redacted = append(redacted, arg)
	}
	return redacted
}

func formatLine(database int, source string, args [][]byte) []byte {
	line, remainingSize := fmt.Appendf(nil, "[%d %s]", database, source), maxMonitoredSize
	for _, arg := range args {
		shown := arg[:min(len(arg), remainingSize)]
		line = appendQuoted(append(line, ' '), shown)
		if remainingSize -= len(arg) + 1; remainingSize < 0 {
			return append(line, " (truncated)"...)
		}
	}
	return line
}

// appendQuoted quotes as redis-cli does.
func appendQuoted(dst, arg []byte) []byte {
	const special, escapes, hexDigits = "\\\"\n\r\t\a\b", "\\\"nrtab", "0123456789abcdef"
	dst = append(dst, '"')
	for _, b := range arg {
		switch index := strings.IndexByte(special, b); {
		case index >= 0:
			dst = append(dst, '\\', escapes[index])
		case b < ' ' || b > '~':
			dst = append(dst, '\\', 'x', hexDigits[b>>4], hexDigits[b&0xF])
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
