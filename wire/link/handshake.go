package link

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/wire/auth"
	"sluice/wire/resp"
)

// The handshake is plain RESP on a shard's port. The password is never sent,
// because another user may have bound the address of a shard that is down:
//
//	SLUICE HELLO <Version>                     +<shard's nonce>
//	SLUICE AUTH <address> <nonce> <proof>      +<shard's proof>
//	SLUICE <purpose> <cluster> <shard> ...     +OK
//
// A proof is an HMAC of both nonces and the address that was dialed. A shard
// accepts only its own addresses, so a proof cannot be relayed from another.
// During a rotation the dialer sends two proofs, joined by a comma; one must match.

// The purposes of a connection, and their arguments after cluster and shard.
const (
	// PurposeLink takes the session, 0 for a new one, and the last sequence number received.
	PurposeLink = "LINK"
	// PurposeImport takes the id of a move.
	PurposeImport = "IMPORT"
	// PurposeReplicate takes nothing. It joins two nodes of one shard.
	PurposeReplicate = "REPLICATE"
	// PurposeTransfer takes nothing. A tool loads or reads keys in bulk.
	PurposeTransfer = "TRANSFER"
)

// ErrVersion is the answer to a peer of another release.
const ErrVersion resp.Error = "ERR link version mismatch: this process speaks version 2; run the same release on all proxies and shards"

// ErrProof reports a peer that does not have the password.
const ErrProof resp.Error = "WRONGPASS the passwords differ: give all proxies and shards the same"

// A Challenge is what both proofs of one handshake cover.
type Challenge struct {
	Addr, DialerNonce, ShardNonce string
}

// DialerProof shows a shard that the dialer has the password. It has a part for each value.
func (c Challenge) DialerProof(password *auth.Password) string {
	var parts []string
	for _, value := range password.Values() {
		parts = append(parts, c.sign("dialer", value))
	}
	return strings.Join(parts, ",")
}

// Answer checks a dialer's proof, and returns the shard's for a value that both have.
func (c Challenge) Answer(password *auth.Password, dialerProof string) (shardProof string, ok bool) {
	parts := strings.SplitN(dialerProof, ",", auth.MaxValueCount)
	for _, value := range password.Values() {
		if slices.ContainsFunc(parts, func(part string) bool { return isEqual(part, c.sign("dialer", value)) }) {
			return c.ShardProof(value), true
		}
	}
	return "", false
}

func (c Challenge) isShardProof(password *auth.Password, proof string) bool {
	return slices.ContainsFunc(password.Values(), func(value string) bool { return isEqual(proof, c.ShardProof(value)) })
}

func isEqual(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// ShardProof shows the dialer that the shard has one value of the password.
func (c Challenge) ShardProof(value string) string { return c.sign("shard", value) }

func (c Challenge) sign(role, password string) string {
	mac := hmac.New(sha256.New, []byte(password))
	mac.Write(resp.AppendCommand(nil, role, c.Addr, c.DialerNonce, c.ShardNonce))
	return hex.EncodeToString(mac.Sum(nil))
}

// A Handshake is the dialer's side, without I/O.
type Handshake struct {
	Addr     string // as dialed
	Nonce    string // unpredictable, and new for each connection
	Password *auth.Password
	// Request is the purpose and its arguments. Without one the connection stays plain RESP.
	Request []string

	state     handshakeState
	challenge Challenge
}

type handshakeState uint8

const (
	awaitingNonce handshakeState = iota
	awaitingProof
	awaitingAdmission
	admitted
)

// Begin returns the first bytes to send.
func (h *Handshake) Begin() []byte {
	h.state = awaitingNonce
	return resp.AppendCommand(nil, "SLUICE", "HELLO", strconv.Itoa(Version))
}

// Done reports whether the shard has admitted the connection.
func (h *Handshake) Done() bool { return h.state == admitted }

// Receive handles the shard's replies at the start of input, and returns their
// size and the bytes to send. After an error the connection must be closed.
func (h *Handshake) Receive(input []byte) (used int, output []byte, err error) {
	const maxLineLength = 1 << 10
	for !h.Done() && err == nil {
		line, _, whole := bytes.Cut(input[used:], []byte("\r\n"))
		if len(line) > maxLineLength || whole && (len(line) == 0 || line[0] != '+' && line[0] != '-') {
			return used, nil, errors.New("the peer is not a shard")
		}
		if !whole {
			break
		}
		used += len(line) + len("\r\n")
		output, err = h.advance(output, line[0] == '+', string(line[1:]))
	}
	return used, output, err
}

func (h *Handshake) advance(output []byte, accepted bool, text string) ([]byte, error) {
	switch {
	case !accepted && h.state == awaitingNonce: // version 1 has no SLUICE HELLO
		return nil, fmt.Errorf("%w (the peer answered %q)", ErrVersion, text)
	case !accepted:
		return nil, resp.Error(text)
	case h.state == awaitingNonce:
		h.state, h.challenge = awaitingProof, Challenge{Addr: h.Addr, DialerNonce: h.Nonce, ShardNonce: text}
		output = resp.AppendCommand(output, "SLUICE", "AUTH", h.Addr, h.Nonce, h.challenge.DialerProof(h.Password))
		if h.Request != nil {
			output = resp.AppendCommand(output, append([]string{"SLUICE"}, h.Request...)...)
		}
	case h.state == awaitingProof && !h.challenge.isShardProof(h.Password, text):
		return nil, ErrProof
	case h.state == awaitingProof && h.Request != nil:
		h.state = awaitingAdmission
	default:
		h.state = admitted
	}
	return output, nil
}
