package link

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"sluice/wire/auth"
)

func FuzzFrame(f *testing.F) {
	for kind := range Kind(80) {
		f.Add((&Frame{Kind: kind, Flags: FlagRESP3, Slot: 7, ID: 1, Client: 2, Lease: 3, Sequence: 4, Arrival: 5, Body: []byte("x")}).Append(nil))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var frame Frame
		if size, _ := frame.Parse(input); size > 0 && !bytes.Equal(frame.Append(nil), input[:size]) {
			t.Fatalf("%+v is not encoded as %q", frame, input[:size])
		}
	})
}

func TestFramesKeepTheirUser(t *testing.T) {
	var got Frame
	for _, user := range []uint64{1 << 60, 0} { // the second Parse must not keep the first user
		for kind := range Kind(80) {
			encoded := (&Frame{Kind: kind, User: user, Arrival: 5, Body: []byte("x")}).Append(nil)
			if size, err := got.Parse(encoded); size != len(encoded) || err != nil || got.Kind != kind || got.User != user || string(got.Body) != "x" {
				t.Fatalf("kind %d of user %d: got %+v in %d bytes: %v", kind, user, got, size, err)
			}
		}
	}
}

func TestReplyWrittenInPlace(t *testing.T) {
	encoded := append(AppendReplyHeader(nil, 9, 3), "+OK\r\n"...)
	SetSize(encoded, FlagAtOnce)
	var got Frame
	expected := Frame{Kind: KindReply, Flags: FlagAtOnce, ID: 9, Client: 3, Body: []byte("+OK\r\n")}
	if size, err := got.Parse(encoded); size != len(encoded) || err != nil || !reflect.DeepEqual(got, expected) {
		t.Fatalf("got %+v in %d bytes: %v", got, size, err)
	}
}

func TestHandshakeRefusesOtherPeers(t *testing.T) {
	for replies, expected := range map[string]error{
		"-NOAUTH Authentication required.\r\n": ErrVersion,
		"+nonce\r\n+guess\r\n+OK\r\n":          ErrProof,
	} {
		h := Handshake{Addr: "a:1", Nonce: "n", Password: auth.NewPassword("secret"), Request: []string{PurposeLink}}
		h.Begin()
		if _, _, err := h.Receive([]byte(replies)); !errors.Is(err, expected) || h.Done() {
			t.Errorf("%q got %v", replies, err)
		}
	}
}

func TestHandshakeNeedsOneCommonValue(t *testing.T) {
	for _, c := range []struct {
		dialer, shard string
		expected      bool
	}{
		{"", "", true}, {"a", "a", true}, {"a", "a b", true}, {"b", "a b", true}, {"a b", "a", true}, {"a b", "b", true}, {"a b", "b c", true},
		{"", "a", false}, {"a", "", false}, {"a", "b", false}, {"a b", "c d", false}, {"a b c", "c", false},
	} {
		dialer, shard := auth.NewPassword(strings.Fields(c.dialer)...), auth.NewPassword(strings.Fields(c.shard)...)
		challenge := Challenge{Addr: "a:1", DialerNonce: "n", ShardNonce: "m"}
		proof, isValid := challenge.Answer(shard, challenge.DialerProof(dialer))
		if isValid != c.expected || challenge.isShardProof(dialer, proof) != c.expected {
			t.Errorf("dialer with %q, shard with %q: valid is %t, expected %t", c.dialer, c.shard, isValid, c.expected)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	f.Add([]byte("+nonce\r\n+proof\r\n+OK\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		h := Handshake{Addr: "a:1", Nonce: "n", Password: auth.NewPassword("secret")}
		h.Begin()
		if used, _, _ := h.Receive(input); h.Done() || used > len(input) {
			t.Fatalf("%q was admitted without a proof, or over-read", input)
		}
	})
}
