package live

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"sluice/router/command"
	"sluice/wire/resp"
)

func encodeCommands(lines ...string) (encoded []byte) {
	for _, line := range lines {
		encoded = resp.AppendCommand(encoded, strings.Fields(line)...)
	}
	return encoded
}

func TestSpoolKeepsOrderBeyondItsCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "writes")
		s, err := newSpool(rapid.Int64Range(1, 32).Draw(t, "capacity"))
		if err != nil {
			t.Fatal(err)
		}
		defer s.close()
		go func() {
			for _, data := range writes {
				_, _ = s.Write(data) // a failure shows as missing bytes
			}
			s.endInput()
		}()
		if actual, err := io.ReadAll(iotest.OneByteReader(s)); err != nil || !bytes.Equal(actual, bytes.Join(writes, nil)) {
			t.Fatalf("read %q, error %v", actual, err)
		}
	})
}

func TestCopySnapshotStopsAtItsEnd(t *testing.T) {
	mark := strings.Repeat("m", endMarkSize-1) + "!"
	snapshot := "REDIS" + mark[:endMarkSize-1] + "?" + mark[:5]
	for _, transfer := range []string{"\n\n$50\r\n" + snapshot, "\n$EOF:" + mark + "\r\n" + snapshot + mark} {
		for split := range len(transfer) {
			input := bufio.NewReader(io.MultiReader(strings.NewReader(transfer[:split]), strings.NewReader(transfer[split:]+"stream")))
			var copied bytes.Buffer
			err := copySnapshot(&copied, replyReader{input})
			if rest, _ := io.ReadAll(input); err != nil || copied.String() != snapshot || string(rest) != "stream" {
				t.Fatalf("split at %d: copied %q before %q, error %v", split, &copied, rest, err)
			}
			if copySnapshot(io.Discard, replyReader{bufio.NewReader(strings.NewReader(transfer[:split]))}) == nil {
				t.Fatalf("a transfer truncated at %d is accepted", split)
			}
		}
	}
}

func TestBatchesHoldWholeTransactions(t *testing.T) {
	expected := [][]byte{encodeCommands("SET a 1"), encodeCommands("MULTI", "SELECT 2", "SET exec multi", "exec"), encodeCommands("PING")}
	input := append(bytes.Join(expected, nil), encodeCommands("MULTI", "SET b 1")...)
	reader := batchReader{input: iotest.OneByteReader(bytes.NewReader(input))}
	for _, batch := range expected {
		if actual, err := reader.readBatch(); err != nil || !bytes.Equal(actual, batch) {
			t.Fatalf("batch %q, error %v; expected %q", actual, err, batch)
		}
	}
	if actual, err := reader.readBatch(); !errors.Is(err, io.EOF) {
		t.Fatalf("batch %q, error %v; expected the end", actual, err)
	}
}

func TestRewriteCommand(t *testing.T) {
	for line, expected := range map[string]string{
		"XADD s NOMKSTREAM IDMP limit limit MINID = 5 LIMIT 9 6-0 f v": "XADD s NOMKSTREAM IDMP limit limit MINID = 5 6-0 f v",
		"XTRIM limit MAXLEN = 0 limit 9":                               "XTRIM limit MAXLEN = 0",
		"XADD s MAXLEN 5 6-0 LIMIT 9":                                  "",
		"HPEXPIREAT h 5 FIELDS 1 f GT":                                 "HPEXPIREAT h 5 GT FIELDS 1 f",
		"HPEXPIREAT h 5 FIELDS 2 f GT":                                 "",
		"HPEXPIREAT h 5 NX FIELDS 1 f":                                 "",
	} {
		args := bytes.Fields([]byte(line))
		cmd, _ := command.Lookup(args)
		if actual := string(bytes.Join(rewriteCommand(cmd, args), []byte(" "))); actual != expected {
			t.Errorf("%s became %q, expected %q", line, actual, expected)
		}
	}
}

func TestParseURL(t *testing.T) {
	if e, err := ParseURL("rediss://user:a%2Fb@[::1]/"); err != nil || e.Addr != "[::1]:6379" || e.User != "user" || e.Password != "a/b" || e.TLS == nil {
		t.Errorf("endpoint %#v, error %v", e, err)
	}
	for _, url := range []string{"redis://:secret@", "redis://:secret@host/2", "http://:secret@host", "redis://u:secret%@host", "redis://u:1/secret@host", "redis://host?password=secret"} {
		if _, err := ParseURL(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: error %v", url, err)
		}
	}
}

// FuzzSourceOutput checks that no output of a source causes a panic, or yields more bytes than it has.
func FuzzSourceOutput(f *testing.F) {
	f.Add([]byte("*3\r\n$1\r\na\r\n:1\r\n*-1\r\n"))
	f.Add([]byte("$99999999999\r\nshort"))
	f.Add(encodeCommands("MULTI", "XADD s MAXLEN = 1 LIMIT 1 1-0 f v", "HPEXPIREAT h 5 FIELDS 1 f GT", "EXEC"))
	f.Fuzz(func(t *testing.T, output []byte) {
		var snapshot bytes.Buffer
		_ = copySnapshot(&snapshot, replyReader{bufio.NewReader(bytes.NewReader(output))})
		value, _ := replyReader{bufio.NewReader(bytes.NewReader(output))}.receive()
		batch, _ := (&batchReader{input: bytes.NewReader(output)}).readBatch()
		if snapshot.Len() > len(output) || len(value.elements) > len(output) || !bytes.HasPrefix(output, batch) {
			t.Fatalf("a snapshot of %d bytes, %d elements and batch %q", snapshot.Len(), len(value.elements), batch)
		}
		var request resp.Request
		for rest, ok := request.Parse(batch); ok; rest, ok = request.Parse(rest) {
			if cmd, err := command.Lookup(request.Args); err == nil {
				rewriteCommand(cmd, request.Args)
			}
		}
	})
}
