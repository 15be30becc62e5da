package node

import (
	"strconv"

	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

// runSluiceCommand runs the shard's side of the handshake in package link, or else passes SLUICE to the engine.
func (c *localClient) runSluiceCommand(args [][]byte) error {
	is := func(word string, argumentCount int) bool { return len(args) == argumentCount && resp.Is(args[1], word) }
	switch {
	case is("hello", 3) && string(args[2]) != strconv.Itoa(link.Version), is("link", 7): // version 1 began with this LINK
		return link.ErrVersion
	case is("hello", 3):
		c.challenge.ShardNonce = c.node.config.NewNonce()
		c.reply.Status(c.challenge.ShardNonce)
		return nil
	case is("auth", 5):
		return c.checkProof(string(args[2]), string(args[3]), args[4])
	case !c.login.Authenticated:
		return resp.ErrNoAuth
	case is("link", 6):
		return c.acceptLink(args[2:])
	case is("import", 5):
		return c.acceptImport(args[2:])
	case is("transfer", 4):
		return c.acceptTransfer(args[2:])
	case is("replicate", 4):
		return c.acceptNode(args[2:])
	}
	return c.submit(link.KindShard, 0, c.command.Raw)
}

func (c *localClient) checkProof(addr, nonce string, proof []byte) error {
	config := &c.node.config
	challenge := link.Challenge{Addr: addr, DialerNonce: nonce, ShardNonce: c.challenge.ShardNonce}
	c.challenge.ShardNonce = "" // good for one attempt
	shardProof, isValid := challenge.Answer(config.Password, string(proof))
	switch {
	case challenge.ShardNonce == "" || !isValid:
		return link.ErrProof
	case config.Password != nil && addr != config.Entry.Addr && addr != config.Entry.Socket:
		return errOtherShard
	}
	c.login.Authenticated = true
	c.reply.Status(shardProof)
	return nil
}

const errOtherShard resp.Error = "ERR this address belongs to another shard or cluster"

// admitPeer checks a purpose's cluster and shard, and parses the numbers after them.
// refusal is returned first, unless it is nil.
func (c *localClient) admitPeer(args [][]byte, refusal error) (numbers []int64, err error) {
	n := c.node
	if refusal != nil {
		return nil, refusal
	}
	if string(args[0]) != n.membership.cluster || string(args[1]) != n.config.Entry.ID {
		return nil, errOtherShard
	}
	for _, arg := range args[2:] {
		number, ok := resp.ParseInt(arg)
		if numbers = append(numbers, number); !ok || number < 0 {
			return nil, resp.ErrSyntax
		}
	}
	if c.session != nil {
		return nil, resp.Error("ERR this connection has already run commands")
	}
	c.reply.OK()
	c.flushReplies()
	return numbers, nil
}

func (c *localClient) acceptLink(args [][]byte) error {
	numbers, err := c.admitPeer(args, c.node.refuseUnlessServing())
	if err == nil {
		c.handOver(c.node.attachLink(c.conn, numbers[0], numbers[1]))
	}
	return err
}

func (c *localClient) acceptImport(args [][]byte) error {
	numbers, err := c.admitPeer(args, c.node.refuseUnlessServing())
	if err == nil {
		c.handOver(c.node.mover.AcceptImport(uint64(numbers[0]), c.conn))
	}
	return err
}

func (c *localClient) acceptNode(args [][]byte) error {
	var refusal error
	if c.node.role == joining {
		refusal = errMustWait
	}
	_, err := c.admitPeer(args, refusal)
	if err == nil {
		c.handOver(c.node.member.Accept(c.conn))
	}
	return err
}

func (c *localClient) handOver(next transport.Handler) { c.state, c.next = handedOver, next }
