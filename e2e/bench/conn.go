package main

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"

	"sluice/wire/resp"
)

// A conn is a RESP2 client that costs little, so that the load is not what gets
// measured. Any error ends the run.
type conn struct {
	b       *bench
	socket  net.Conn
	reader  *bufio.Reader
	out     []byte
	text    []byte
	scalars [][]byte
}

func (b *bench) dial(s *stack) *conn {
	socket, err := net.Dial("tcp", s.addr)
	b.must(err)
	b.Cleanup(func() { _ = socket.Close() })
	return &conn{b: b, socket: socket, reader: bufio.NewReaderSize(socket, 2048)}
}

// dialDB connects to a database.
func (b *bench) dialDB(s *stack, db int) *conn {
	c := b.dial(s)
	if db != 0 {
		c.do("SELECT", strconv.Itoa(db))
	}
	return c
}

// queue adds a command to the next write.
func (c *conn) queue(args ...string) { c.out = resp.AppendCommand(c.out, args...) }

func (c *conn) flush() {
	if len(c.out) > 0 {
		_, err := c.socket.Write(c.out)
		c.b.must(err)
		c.out = c.out[:0]
	}
}

func (c *conn) do(args ...string) [][]byte {
	c.queue(args...)
	return c.reply()
}

// reply writes what is queued and reads one reply. It returns the scalars in it,
// without the nulls, and they are valid until the next call.
func (c *conn) reply() [][]byte {
	c.flush()
	c.text, c.scalars = c.text[:0], c.scalars[:0]
	for missing := 1; missing > 0; missing-- {
		line, err := c.reader.ReadSlice('\n')
		c.b.must(err)
		start, body := len(c.text), bytes.TrimSpace(line[1:])
		switch n, _ := resp.ParseInt(body); {
		case line[0] == '-':
			c.b.Fatalf("got the error %s", body)
		case line[0] == '*':
			missing += max(int(n), 0)
		case line[0] != '$':
			c.text = append(c.text, body...)
			c.scalars = append(c.scalars, c.text[start:])
		case n >= 0:
			c.text = slices.Grow(c.text, int(n)+2)[:start+int(n)+2]
			_, err = io.ReadFull(c.reader, c.text[start:])
			c.b.must(err)
			c.scalars = append(c.scalars, c.text[start:start+int(n)])
		}
	}
	return c.scalars
}

func (c *conn) skip(replies int) {
	for range replies {
		c.reply()
	}
}

// fill runs n commands in pipelines.
func (c *conn) fill(n int, command func(i int) []string) {
	const depth = 500
	for first := 0; first < n; first += depth {
		count := min(depth, n-first)
		for i := range count {
			c.queue(command(first + i)...)
		}
		c.skip(count)
	}
}

// together runs work on each connection, and waits for all.
func together(conns []*conn, work func(i int, c *conn)) {
	var all sync.WaitGroup
	for i, c := range conns {
		all.Go(func() { work(i, c) })
	}
	all.Wait()
}

func (b *bench) dialMany(s *stack, n int) []*conn {
	conns := make([]*conn, n)
	for i := range conns {
		conns[i] = b.dial(s)
	}
	return conns
}
