package client

import (
	"bytes"

	"sluice/router/acl"
	"sluice/wire/resp"
)

// A profile is what a client has said about itself.
type profile struct {
	name, library, version string
	remoteAddr, localAddr  string // kept from CLIENT INFO or a slow reply
	hadSlowReply           bool
}

func (c *client) editProfile() *profile {
	if c.profile == nil {
		c.profile = new(profile)
	}
	return c.profile
}

func (c *client) getAddrs() (remote, local string) {
	if p := c.profile; p != nil && p.remoteAddr != "" {
		return p.remoteAddr, p.localAddr
	}
	return c.conn.Addrs()
}

// A replyMode is set by CLIENT REPLY.
type replyMode uint8

const (
	replyOn       replyMode = iota
	replySkipNext           // the next command
	replySkip               // the current command
	replyOff
)

// advance returns the mode for the next command.
func (m replyMode) advance() replyMode {
	switch m {
	case replySkipNext:
		return replySkip
	case replySkip:
		return replyOn
	}
	return m
}

// isMuted reports whether the current command gets no reply.
func (m replyMode) isMuted() bool { return m >= replySkip }

func runPing(c *client, w *resp.Writer, req *resp.Request) error {
	switch args := req.Args; {
	case len(args) > 2:
		return resp.ArityError("ping")
	case c.isSubscribedInRESP2():
		w.Array(2)
		w.BulkString("pong")
		w.Bulk(bytes.Join(args[1:], nil))
	case len(args) == 2:
		w.Bulk(args[1])
	default:
		w.Status("PONG")
	}
	if c.tracker.getMode().isOn && !c.isSplicing() && !c.replyMode.isMuted() {
		c.tracker.deferPong(w)
	}
	return nil
}

func runEcho(_ *client, w *resp.Writer, req *resp.Request) error {
	w.Bulk(req.Args[1])
	return nil
}

func runTime(c *client, w *resp.Writer, _ *resp.Request) error {
	now := c.worker.loop.WallTime()
	w.Array(2)
	w.BulkInt(now.Unix())
	w.BulkInt(int64(now.Nanosecond()) / 1000)
	return nil
}

func runAuth(c *client, w *resp.Writer, req *resp.Request) error {
	w.OK()
	return c.finishLogin(cmdAuth, c.login.Auth(&c.worker.config.Policy, req.Args))
}

func runHello(c *client, w *resp.Writer, req *resp.Request) error {
	name, err := c.login.Hello(&c.worker.config.Policy, w, req.Args, c.getID())
	if name != nil {
		c.editProfile().name = string(name)
	}
	return c.finishLogin(cmdHello, err)
}

func runSelect(c *client, w *resp.Writer, req *resp.Request) error {
	w.OK()
	return c.login.Select(req.Args)
}

func runQuit(c *client, w *resp.Writer, _ *resp.Request) error {
	c.stopCommands()
	w.OK()
	return nil
}

func runReset(c *client, w *resp.Writer, _ *resp.Request) error {
	c.forgetTransaction()
	c.stopTracking()
	c.stopMonitoring()
	if c.replyMode != replySkip { // only SKIP mutes it
		w.Status("RESET")
	}
	if c.replyMode = replyOn; c.profile != nil {
		c.profile.name = ""
	}
	if c.subscriber == nil {
		c.resetLogin()
		return nil
	}
	c.worker.subscriptions.UnsubscribeAll(c.subscriber.Subscriber)
	c.confirmSubscriptions(w, messagesFirst, c.resetLogin)
	return nil
}

func runClientID(c *client, w *resp.Writer, _ *resp.Request) error {
	w.Int(int64(c.getID()))
	return nil
}

func runClientGetName(c *client, w *resp.Writer, _ *resp.Request) error {
	if c.profile == nil || c.profile.name == "" {
		w.Null()
	} else {
		w.BulkString(c.profile.name)
	}
	return nil
}

func runClientSetName(c *client, w *resp.Writer, req *resp.Request) error {
	if !acl.IsPlainWord(req.Args[2]) {
		return acl.ErrClientName
	}
	c.editProfile().name = string(req.Args[2])
	w.OK()
	return nil
}

func runClientSetInfo(c *client, w *resp.Writer, req *resp.Request) error {
	attribute, value := req.Args[2], req.Args[3]
	switch isName := resp.Is(attribute, "lib-name"); {
	case !isName && !resp.Is(attribute, "lib-ver"):
		return resp.Error("ERR Unrecognized option " + quote(attribute))
	case !acl.IsPlainWord(value):
		return resp.Error("ERR " + string(attribute) + " cannot contain spaces, newlines or special characters.")
	case isName:
		c.editProfile().library = string(value)
	default:
		c.editProfile().version = string(value)
	}
	w.OK()
	return nil
}

func runClientReply(c *client, w *resp.Writer, req *resp.Request) error {
	switch mode := req.Args[2]; {
	case resp.Is(mode, "on"):
		c.replyMode = replyOn
		w.OK()
	case resp.Is(mode, "off"):
		c.replyMode = replyOff
	case !resp.Is(mode, "skip"):
		return resp.ErrSyntax
	case c.replyMode != replyOff:
		c.replyMode = replySkipNext
	}
	return nil
}
