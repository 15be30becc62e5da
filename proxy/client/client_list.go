package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func runClientInfo(c *client, w *resp.Writer, _ *resp.Request) error {
	c.lastCommand = uint16(cmdClientInfo.ID + 1)
	p := c.editProfile()
	p.remoteAddr, p.localAddr = c.getAddrs() // saves two system calls next time
	w.Verbatim("txt", describeClient(c))
	return nil
}

// describeClient returns a client's line of CLIENT LIST. It has all of Redis's
// fields, for libraries expect them; those without a meaning here are 0 or -1.
func describeClient(c *client) string {
	now := c.worker.pool.Now()
	p, s, tx := cmp.Or(c.profile, new(profile)), c.getSubscriber(), cmp.Or(c.transaction, new(transaction))
	commandName, queuedCount := "NULL", -1
	if c.lastCommand > 0 {
		commandName = command.Commands()[c.lastCommand-1].Name
	}
	remoteAddr, localAddr := c.getAddrs()
	var flags string
	if c.isMonitor() {
		flags += "O"
	}
	if s.IsSubscribed() {
		flags += "P"
	}
	if tx.open {
		flags, queuedCount = flags+"x", tx.commandCount+len(tx.localCommands)
	}
	if c.execState == execBlocked || c.execState == execPaused {
		flags += "b"
	}
	flags += c.tracker.describeFlags()
	inputSize, pipelineSize, unsentSize := c.conn.Buffered()+c.input.getSize(), c.pipeline.ByteCount(), c.getUnsentSize()
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=%d multi-mem=%d rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=r cmd=%s user=%s "+
		"redir=%d resp=%d lib-name=%s lib-ver=%s\n",
		c.getID(), remoteAddr, localAddr, p.name, (now-c.connectTime)/time.Second, (now-c.activeTime)/time.Second, cmp.Or(flags, "N"),
		c.login.Database, s.Count(link.Channels), s.Count(link.Patterns), s.Count(link.ShardChannels), queuedCount, tx.watchCount,
		inputSize, pipelineSize, tx.size, unsentSize, inputSize+pipelineSize+tx.size+unsentSize, commandName,
		c.login.User.Name, c.tracker.getMode().getRedirect(), c.login.Proto, p.library, p.version)
}

// A clientFilter picks the clients of CLIENT LIST and CLIENT KILL. A zero field matches all.
type clientFilter struct {
	IDs         []uint64
	Type        string
	Addr, Laddr *string
	MinAge      int64 // seconds
	Tenant      string
	UserID      *uint64
	Sender      uint64
	SkipSender  bool
}

func (f *clientFilter) findClients(w *Worker) (found []*client) {
	if f.IDs == nil {
		found = w.listClients()
	}
	for _, id := range f.IDs {
		found = append(found, w.clients[id])
	}
	return slices.DeleteFunc(found, func(c *client) bool {
		return c == nil || c.connState == connLingering && c.conn.Unsent() == 0 || !f.matches(c)
	})
}

func (f *clientFilter) matches(c *client) bool {
	if user := c.login.User; f.Tenant != "" && f.Tenant != user.Tenant || f.UserID != nil && *f.UserID != user.ID {
		return false
	}
	kind := "normal"
	if c.getSubscriber().IsSubscribed() {
		kind = "pubsub"
	}
	if f.Addr != nil || f.Laddr != nil {
		if addr, laddr := c.getAddrs(); f.Addr != nil && *f.Addr != addr || f.Laddr != nil && *f.Laddr != laddr {
			return false
		}
	}
	return (f.Type == "" || f.Type == kind) && (!f.SkipSender || c.getID() != f.Sender) &&
		int64((c.worker.pool.Now()-c.connectTime)/time.Second) >= f.MinAge
}

func (f *clientFilter) setType(name []byte) error {
	f.Type = strings.ToLower(string(name))
	if !slices.Contains([]string{"normal", "pubsub", "master", "replica", "slave"}, f.Type) {
		return resp.Error("ERR Unknown client type " + quote(name))
	}
	return nil
}

func parseListFilter(options [][]byte) (f clientFilter, err error) {
	switch {
	case len(options) == 0:
	case len(options) == 2 && resp.Is(options[0], "type"):
		err = f.setType(options[1])
	case len(options) >= 2 && resp.Is(options[0], "id"):
		for _, arg := range options[1:] {
			id, ok := resp.ParseInt(arg)
			if !ok {
				return f, resp.Error("ERR Invalid client ID")
			}
			f.IDs = append(f.IDs, uint64(id))
		}
	default:
		err = resp.ErrSyntax
	}
	return f, err
}

func runClientList(c *client, _ *resp.Writer, req *resp.Request) error {
	filter, err := parseListFilter(req.Args[2:])
	if err != nil {
		return err
	}
	c.lastCommand, filter.Tenant = uint16(cmdClientList.ID+1), c.login.User.Tenant
	c.suspend()
	c.worker.broadcast(query{Action: actionList, Filter: filter}, func(answers []answer) {
		var lines []string
		for _, a := range answers {
			lines = append(lines, a.Clients...)
		}
		slices.SortFunc(lines, func(a, b string) int { // by the id that starts them
			return cmp.Or(strings.IndexByte(a, ' ')-strings.IndexByte(b, ' '), strings.Compare(a, b))
		})
		w := c.newWriter()
		w.Verbatim("txt", strings.Join(lines, ""))
		c.resumeWith(w.Buf)
	})
	return nil
}

func (f *clientFilter) setKillOption(name, value []byte, users *acl.Users) error {
	n, isNumber := resp.ParseInt(value)
	switch {
	case resp.Is(name, "id"):
		if f.IDs = []uint64{uint64(n)}; !isNumber || n < 1 {
			return resp.Error("ERR client-id should be greater than 0")
		}
	case resp.Is(name, "maxage"):
		if !isNumber {
			return resp.Error("ERR maxage is not an integer or out of range")
		}
		if f.MinAge = n; n < 1 {
			return resp.Error("ERR maxage should be greater than 0")
		}
	case resp.Is(name, "type"):
		return f.setType(value)
	case resp.Is(name, "addr"):
		f.Addr = new(string(value))
	case resp.Is(name, "laddr"):
		f.Laddr = new(string(value))
	case resp.Is(name, "user"):
		user := users.Find(value)
		if user == nil || f.Tenant != "" && f.Tenant != user.Tenant {
			return resp.Error("ERR No such user " + quote(value))
		}
		f.UserID = new(user.ID)
	case resp.Is(name, "skipme") && (resp.Is(value, "yes") || resp.Is(value, "no")):
		f.SkipSender = resp.Is(value, "yes")
	default:
		return resp.ErrSyntax
	}
	return nil
}

func runClientKill(c *client, _ *resp.Writer, req *resp.Request) error {
	options := req.Args[2:]
	byAddress := len(options) == 1 // the old form, with other replies
	filter := clientFilter{Sender: c.getID(), SkipSender: !byAddress, Tenant: c.login.User.Tenant}
	if byAddress {
		filter.Addr, options = new(string(options[0])), nil
	}
	for ; len(options) > 0; options = options[2:] {
		if len(options) == 1 {
			return resp.ErrSyntax
		}
		if err := filter.setKillOption(options[0], options[1], c.worker.config.Policy.Users); err != nil {
			return err
		}
	}
	c.suspend()
	c.worker.broadcast(query{Action: actionKill, Filter: filter}, func(answers []answer) {
		killedCount := countAffected(answers)
		w := c.newWriter()
		switch {
		case !byAddress:
			w.Len(killedCount)
		case killedCount == 0:
			w.Error("ERR No such client")
		default:
			w.OK()
		}
		c.resumeWith(w.Buf)
	})
	return nil
}
