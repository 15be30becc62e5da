package client

import (
	"bytes"
	"slices"
	"time"

	"sluice/proxy/pubsub"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// maxPrefixCount bounds one client's prefixes, since each write is compared with all of them.
const maxPrefixCount = 1024

const errModeSuffix = " before disabling tracking for this client, and then re-enabling it with a different mode."

var (
	cmdClient         = command.Named("client")
	cmdClientCaching  = command.Named("client|caching")
	cmdClientSetInfo  = command.Named("client|setinfo")
	cmdClientTracking = command.Named("client|tracking")
)

// A trackingMode is what CLIENT TRACKING has set.
type trackingMode struct {
	isOn, isBroadcast, isOptIn, isOptOut, isNoLoop bool
	redirectID                                     uint64 // or 0
}

// A trackingRequest is a CLIENT TRACKING that is being run.
type trackingRequest struct {
	trackingMode
	client      *client
	prefixes    [][]byte
	hasRedirect bool
	syntaxErr   error // a missing target of an earlier REDIRECT is reported first
}

func (r *trackingRequest) parse(args [][]byte) error {
	for options := args[1:]; len(options) > 0; options = options[1:] {
		switch option, more := options[0], len(options) > 1; {
		case more && resp.Is(option, "redirect"):
			if options = options[1:]; r.hasRedirect {
				return resp.Error("ERR A client can only redirect to a single other client")
			}
			id, ok := resp.ParseInt(options[0])
			if !ok {
				return resp.ErrNotInteger
			}
			r.hasRedirect, r.redirectID = true, uint64(id)
		case more && resp.Is(option, "prefix"):
			options = options[1:]
			r.prefixes = append(r.prefixes, options[0])
		case resp.Is(option, "bcast"):
			r.isBroadcast = true
		case resp.Is(option, "optin"):
			r.isOptIn = true
		case resp.Is(option, "optout"):
			r.isOptOut = true
		case resp.Is(option, "noloop"):
			r.isNoLoop = true
		default:
			return resp.ErrSyntax
		}
	}
	if r.isOn = resp.Is(args[0], "on"); !r.isOn && !resp.Is(args[0], "off") {
		return resp.ErrSyntax
	}
	return nil
}

// check returns why tracking cannot be turned on, given the client's current tracker, which may be nil.
func (r *trackingRequest) check(t *tracker) error {
	switch current := t.getMode(); {
	case !r.isBroadcast && len(r.prefixes) > 0:
		return resp.Error("ERR PREFIX option requires BCAST mode to be enabled")
	case current.isOn && current.isBroadcast != r.isBroadcast:
		return resp.Error("ERR You can't switch BCAST mode on/off" + errModeSuffix)
	case r.isBroadcast && (r.isOptIn || r.isOptOut):
		return resp.Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case r.isOptIn && r.isOptOut:
		return resp.Error("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case r.isOptIn && current.isOptOut, r.isOptOut && current.isOptIn:
		return resp.Error("ERR You can't switch OPTIN/OPTOUT mode" + errModeSuffix)
	}
	return checkPrefixes(r.prefixes, t.listPrefixes())
}

func checkPrefixes(added [][]byte, existing []string) error {
	if len(added)+len(existing) > maxPrefixCount {
		return resp.Error("ERR a client can track at most 1024 prefixes")
	}
	for i, prefix := range added {
		check := func(kind string, other []byte) error {
			if !bytes.HasPrefix(prefix, other) && !bytes.HasPrefix(other, prefix) {
				return nil
			}
			return resp.Error("ERR Prefix '" + string(resp.BeforeNUL(prefix)) + "' overlaps with " + kind + " prefix '" +
				string(resp.BeforeNUL(other)) + "'. Prefixes for a single client must not overlap.")
		}
		for _, other := range existing {
			if err := check("an existing", []byte(other)); err != nil {
				return err
			}
		}
		for _, other := range added[i+1:] {
			if err := check("another provided", other); err != nil {
				return err
			}
		}
	}
	return nil
}

func runClientTracking(c *client, _ *resp.Writer, req *resp.Request) error {
	r := &trackingRequest{client: c}
	r.syntaxErr = r.parse(cloneArgs(req)[2:])
	c.suspend()
	r.findTarget(c.worker.pool.Now())
	return nil
}

// findTarget looks for the target of REDIRECT on every proxy, and then goes on with apply.
func (r *trackingRequest) findTarget(startTime time.Duration) {
	c, filter := r.client, clientFilter{IDs: []uint64{r.redirectID}, Tenant: r.client.login.User.Tenant}
	if !r.hasRedirect || len(filter.findClients(c.worker)) > 0 {
		r.apply()
		return
	}
	c.worker.tryBroadcast(query{Action: actionMarkRedirectTarget, Filter: filter}, func(answers []answer, relayed bool) {
		switch {
		case countAffected(answers) > 0:
			r.apply()
		case relayed:
			r.finish(resp.Error("ERR The client ID you want redirect to does not exist"))
		default:
			c.retrySuspendedCommand(startTime, func() { r.findTarget(startTime) })
		}
	})
}

func (r *trackingRequest) apply() {
	c, err := r.client, r.syntaxErr
	if err == nil && r.isOn {
		err = r.check(c.tracker)
	}
	switch {
	case err != nil:
	case !r.isOn:
		c.stopTracking()
	default:
		t := c.editTracker()
		t.trackingMode, t.isRedirectBroken = r.trackingMode, false
		if t.updateRequestFlags(); r.isBroadcast {
			r.subscribePrefixes(t)
			return
		}
	}
	r.finish(err)
}

func (r *trackingRequest) subscribePrefixes(t *tracker) {
	c, registry := r.client, r.client.worker.subscriptions
	if t.prefixes == nil {
		t.prefixes = pubsub.NewSubscriber(t)
	}
	if len(r.prefixes) == 0 {
		r.prefixes = [][]byte{nil}
	}
	for _, prefix := range r.prefixes {
		registry.Subscribe(t.prefixes, link.Prefixes, prefix)
	}
	registry.Confirm(t.prefixes, func() {
		if c.isSplicing() && len(c.transaction.splice.shardReplies) > 0 {
			t.invalidateAll() // the transaction's reads ran before the shards had the prefixes
		}
		r.finish(nil)
	})
}

func (r *trackingRequest) finish(err error) {
	c := r.client
	if c.resume(); err != nil {
		c.worker.counters.ByCommand[cmdClientTracking.ID].Failed++
		c.replyError(err)
		return
	}
	w := c.newWriter()
	w.OK()
	c.reply(w.Buf)
}

func runClientCaching(c *client, w *resp.Writer, req *resp.Request) error {
	switch mode, isYes := c.tracker.getMode(), resp.Is(req.Args[2], "yes"); {
	case !mode.isOn:
		return resp.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !isYes && !resp.Is(req.Args[2], "no"):
		return resp.ErrSyntax
	case isYes && !mode.isOptIn:
		return resp.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !isYes && !mode.isOptOut:
		return resp.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	c.tracker.hasCachingOverride = !c.isSplicing() // it ends with its transaction
	c.tracker.updateRequestFlags()
	w.OK()
	return nil
}

// getRedirect returns the reply of CLIENT GETREDIR.
func (m trackingMode) getRedirect() int64 {
	if !m.isOn {
		return -1
	}
	return int64(m.redirectID)
}

func runClientGetRedir(c *client, w *resp.Writer, _ *resp.Request) error {
	w.Int(c.tracker.getMode().getRedirect())
	return nil
}

// A trackingFlag is named by a word in CLIENT TRACKINGINFO, and some by a letter in CLIENT LIST.
type trackingFlag struct {
	word  string
	isSet bool
}

func listSetFlags(flags ...trackingFlag) []trackingFlag {
	return slices.DeleteFunc(flags, func(f trackingFlag) bool { return !f.isSet })
}

// describeFlags returns the letters for CLIENT LIST. The tracker may be nil.
func (t *tracker) describeFlags() (letters string) {
	if t != nil {
		for _, flag := range listSetFlags(trackingFlag{"t", t.isOn}, trackingFlag{"R", t.isRedirectBroken}, trackingFlag{"B", t.isBroadcast}) {
			letters += flag.word
		}
	}
	return letters
}

func runClientTrackingInfo(c *client, w *resp.Writer, _ *resp.Request) error {
	t := c.tracker
	if t == nil {
		t = new(tracker)
	}
	flags := listSetFlags([]trackingFlag{
		{"on", t.isOn}, {"off", !t.isOn}, {"bcast", t.isBroadcast},
		{"optin", t.isOptIn}, {"caching-yes", t.isOptIn && t.hasCachingOverride},
		{"optout", t.isOptOut}, {"caching-no", t.isOptOut && t.hasCachingOverride},
		{"noloop", t.isNoLoop}, {"broken_redirect", t.isRedirectBroken},
	}...)
	w.Map(3)
	w.BulkString("flags")
	w.Set(len(flags))
	for _, flag := range flags {
		w.BulkString(flag.word)
	}
	w.BulkString("redirect")
	w.Int(t.getRedirect())
	w.BulkString("prefixes")
	w.Buf = resp.AppendCommand(w.Buf, t.listPrefixes()...)
	return nil
}
