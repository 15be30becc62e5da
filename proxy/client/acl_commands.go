package client

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/wire/resp"
)

func listACLCommands() map[string]localCommand {
	return map[string]localCommand{
		"acl|cat": {run: runACLCat}, "acl|dryrun": {run: runACLDryRun}, "acl|genpass": {run: runACLGenPass},
		"acl|getuser": {run: runACLGetUser}, "acl|list": {run: runACLList}, "acl|users": {run: runACLUsers},
		"acl|whoami": {run: runACLWhoAmI}, "acl|log": {run: runACLLog, barrier: true},
		"acl|setuser": {run: runACLSetUser, barrier: true}, "acl|deluser": {run: runACLDelUser, barrier: true},
	}
}

func copyToStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

func runACLSetUser(c *client, _ *resp.Writer, req *resp.Request) error {
	policy, args := &c.worker.config.Policy, copyToStrings(req.Args[2:])
	newID := c.worker.random.Uint64()>>1 | 1 // neither the default nor the internal user's
	c.updateSettings(func(values map[string]string) error { return policy.SetUser(values, args[0], args[1:], newID) }, (*resp.Writer).OK)
	return nil
}

func runACLDelUser(c *client, _ *resp.Writer, req *resp.Request) error {
	names, deletedCount := copyToStrings(req.Args[2:]), 0
	if slices.Contains(names, acl.DefaultUserName) {
		return resp.Error("ERR The 'default' user cannot be removed")
	}
	c.updateSettings(func(values map[string]string) error {
		deletedCount = acl.DeleteUsers(values, names...)
		return nil
	}, func(w *resp.Writer) { w.Len(deletedCount) })
	return nil
}

func runACLGetUser(c *client, w *resp.Writer, req *resp.Request) error {
	policy := &c.worker.config.Policy
	if user := policy.Users.Find(req.Args[2]); user != nil {
		policy.WriteUser(w, user)
	} else {
		w.Null()
	}
	return nil
}

func runACLList(c *client, w *resp.Writer, _ *resp.Request) error {
	policy := &c.worker.config.Policy
	names := policy.Users.ListNames()
	w.Array(len(names))
	for _, name := range names {
		w.BulkString(policy.DescribeUser(policy.Users.Find([]byte(name))))
	}
	return nil
}

func runACLUsers(c *client, w *resp.Writer, _ *resp.Request) error {
	acl.WriteArray(w, c.worker.config.Policy.Users.ListNames())
	return nil
}

func runACLWhoAmI(c *client, w *resp.Writer, _ *resp.Request) error {
	w.BulkString(c.login.User.Name)
	return nil
}

func runACLCat(_ *client, w *resp.Writer, req *resp.Request) error {
	names := command.ListCategories()
	if len(req.Args) > 3 {
		return resp.SubcommandError(req.Args)
	}
	if len(req.Args) == 3 {
		category := strings.ToLower(string(req.Args[2]))
		if !slices.Contains(names, category) {
			return resp.Error("ERR Unknown category " + quote(req.Args[2]))
		}
		names = nil
		for _, cmd := range command.Commands() {
			if cmd.HasCategory(category) {
				names = append(names, cmd.Name)
			}
		}
	}
	acl.WriteArray(w, names)
	return nil
}

func runACLGenPass(c *client, w *resp.Writer, req *resp.Request) error {
	const maxBitCount, bitsPerDigit = 4096, 4
	bitCount := int64(256)
	if len(req.Args) > 3 {
		return resp.SubcommandError(req.Args)
	}
	if len(req.Args) == 3 {
		var ok bool
		if bitCount, ok = resp.ParseInt(req.Args[2]); !ok {
			return resp.ErrNotInteger
		}
	}
	if bitCount <= 0 || bitCount > maxBitCount {
		return resp.Error("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096")
	}
	digitCount, newNonce := int(bitCount+bitsPerDigit-1)/bitsPerDigit, c.worker.config.NewNonce
	var digits []byte
	for len(digits) < digitCount {
		digest := sha256.Sum256([]byte(newNonce() + newNonce())) // a nonce has at least 128 random bits
		digits = hex.AppendEncode(digits, digest[:])
	}
	w.Bulk(digits[:digitCount])
	return nil
}

// runACLDryRun checks a command in the database that the user would have after the sender's SELECT.
func runACLDryRun(c *client, w *resp.Writer, req *resp.Request) error {
	user, args := c.worker.config.Policy.Users.Find(req.Args[2]), req.Args[3:]
	if user == nil {
		return resp.Error("ERR User " + quote(req.Args[2]) + " not found")
	}
	cmd, err := command.Lookup(args)
	if cmd == nil {
		return resp.Error("ERR Command " + quote(args[0]) + " not found")
	}
	if err != nil {
		return err
	}
	if denial := user.Check(cmd, args, user.ResolveDatabase(int(c.login.Database))); denial != nil {
		w.BulkString(denial.Explain())
	} else {
		w.OK()
	}
	return nil
}

func runACLLog(c *client, _ *resp.Writer, req *resp.Request) error {
	maxCount, q := int64(10), query{Action: actionListDenials, Filter: clientFilter{Tenant: c.login.User.Tenant}}
	switch args := req.Args; {
	case len(args) > 3:
		return resp.SubcommandError(args)
	case len(args) == 3 && resp.Is(args[2], "reset"):
		q.Action = actionResetDenials
	case len(args) == 3:
		var ok bool
		if maxCount, ok = resp.ParseInt(args[2]); !ok {
			return resp.ErrNotInteger
		}
	}
	c.suspend()
	c.worker.broadcast(q, func(answers []answer) {
		var entries []acl.LogEntry
		for _, a := range answers {
			entries = append(entries, a.Denials...)
		}
		w := c.newWriter()
		if q.Action == actionResetDenials {
			w.OK()
		} else {
			acl.WriteLog(w, entries, maxCount, c.worker.loop.WallTime())
		}
		c.resumeWith(w.Buf)
	})
	return nil
}
