package main

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/e2e/random"
	"sluice/router/command"
	"sluice/wire/resp"
)

// A way is how a case's commands reach the server.
type way string

const (
	directly way = "direct"
	inMulti  way = "MULTI"
	fromLua  way = "Lua"
)

var ways = []way{directly, inMulti, fromLua}

// A sweepCase is a command, with the others that keep the value as it was. They are timed together.
type sweepCase struct {
	text     string
	commands [][]string
	rows     []*command.Command
	// The proxy holds back what follows it, as behind a blocking pop or a question to every shard,
	// so only Redis would gain from a pipeline.
	stalls      bool
	needsRedis8 bool
}

func (f family) parse() (cases []sweepCase) {
	for _, text := range splitCases(f.cases) {
		c := sweepCase{text: text, stalls: f.name == oneByOne}
		for commandLine := range strings.SplitSeq(text, ";") {
			args := bytes.Fields([]byte(commandLine))
			if template := manyWords[string(args[len(args)-1])]; len(template) > 1 {
				args = append(args, args[len(args)-1])
			}
			row, err := command.Lookup(args)
			if err != nil {
				panic(fmt.Sprintf("%s: %v", text, err))
			}
			c.commands, c.rows = append(c.commands, strings.Fields(commandLine)), append(c.rows, row)
			c.needsRedis8 = c.needsRedis8 || random.NeedsRedis8(strings.Fields(commandLine))
			c.stalls = c.stalls || row.Blocks(args) || (f.db == 0 && spansSlots(row))
		}
		cases = append(cases, c)
	}
	return cases
}

func splitCases(text string) (cases []string) {
	for _, c := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '|' }) {
		if c = strings.TrimSpace(c); c != "" {
			cases = append(cases, c)
		}
	}
	return cases
}

func isLocal(row *command.Command) bool {
	return row.Route == command.Local && !row.Is(command.Publishes)
}

func spansSlots(row *command.Command) bool {
	return row.Route == command.AllSlots || row.Route == command.ByCursor
}

func (c sweepCase) allows(w way, db int) bool {
	return w == directly || !slices.ContainsFunc(c.rows, func(row *command.Command) bool {
		return (spansSlots(row) && (db == 0 || row.Name == "flushall")) ||
			isLocal(row) ||
			(w == fromLua && row.Is(command.NoScript))
	})
}

// script returns Lua that takes the case's words as arguments, and returns its first reply.
func (c sweepCase) script() string {
	script, n := "local first =", 0
	for _, command := range c.commands {
		var args []string
		for _, word := range command {
			if template := manyWords[word]; template != nil { // it comes last
				args = append(args, fmt.Sprintf("unpack(ARGV, %d, %d)", n+1, n+many*len(template)))
				n += many * len(template)
			} else {
				n++
				args = append(args, fmt.Sprintf("ARGV[%d]", n))
			}
		}
		script += " redis.call(" + strings.Join(args, ", ") + ")"
	}
	return script + " return first"
}

// A driver runs cases on one server, which holds a family's values at one size.
type driver struct {
	*conn
	stack   *stack
	size    int
	value   string
	payload string // of $dump
	serial  int    // counts the runs
	args    []string
}

func (b *bench) prepare(s *stack, f family, size int) *driver {
	b.flushAll(s)
	d := &driver{conn: b.dialDB(s, f.db), stack: s, size: size, value: strings.Repeat("v", size)}
	d.reader = bufio.NewReaderSize(d.socket, 256<<10)
	f.fill(d)
	return d
}

// load adds words for each element to a command, in a few large calls.
func (d *driver) load(command string, n int, words func(i int) []string) {
	const batch = 1000
	for first := 0; first < n; first += batch {
		args := strings.Fields(command)
		for i := first; i < min(first+batch, n); i++ {
			args = append(args, words(i)...)
		}
		d.queue(args...)
		if first/batch%50 == 49 || first+batch >= n {
			d.skip(first/batch%50 + 1)
		}
	}
}

// run repeats a case in growing pipelines until it has used its budget. The function that it returns
// gives the cost of one; call it a while later, so that it counts the garbage that was left behind.
func (d *driver) run(c sweepCase, w way) func() float64 {
	const largestWrite = 64 << 10
	d.do("DEL", "new") // what the case before may have left is not this one's to free
	commands, longestPipeline := d.wrap(c, w), 200
	if w == directly && c.stalls {
		longestPipeline = 1
	}
	if c.stalls && isLocal(c.rows[0]) {
		return d.runApart(c)
	}
	used, runs := d.meter(c), 0
	for depth, spent := 1, time.Duration(0); spent < sweepBudget; spent = used() {
		warmUp := runs == 0
		for range 1 + min(runs/longestPipeline, 3) {
			replies := 0
			for i := 0; i < depth && len(d.out) < largestWrite; i++ {
				replies += d.queueRun(commands)
				runs++
			}
			d.discard(replies, c)
		}
		if warmUp && used() < sweepBudget {
			used, runs = d.meter(c), 0
			d.discard(d.queueRun(commands), c)
			runs++
		}
		depth = max(1, min(8*depth, longestPipeline, int(sweepBudget/2)*runs/int(used()+1)))
	}
	return func() float64 { return micros(used()) / float64(runs) }
}

// runApart is run for commands that the proxy's CPU is counted for, and that it takes one at a time.
// The pause before each keeps the proxy from polling for the next, which is no work for the command.
func (d *driver) runApart(c sweepCase) func() float64 {
	const pause = 100 * time.Microsecond
	once := func() {
		for i := range c.commands {
			time.Sleep(pause)
			d.discard(d.queueRun(c.commands[i:i+1]), c)
		}
	}
	once()
	used, runs := d.meter(c), 0
	for ; used() < sweepBudget; runs++ {
		once()
	}
	return func() float64 { return micros(used()) / float64(runs) }
}

// meter starts counting the CPU time of whichever process does a case's work.
func (d *driver) meter(c sweepCase) func() time.Duration {
	var proxy []int
	if front := d.stack.front; len(front) > 0 && isLocal(c.rows[0]) {
		proxy = front[len(front)-1:]
	}
	shardsBefore, proxyBefore := cpuTime(d.stack.backends...), cpuTime(proxy...)
	return func() time.Duration {
		return max(cpuTime(d.stack.backends...)-shardsBefore, cpuTime(proxy...)-proxyBefore)
	}
}

// wrap returns the commands that run a case in one of the ways.
func (d *driver) wrap(c sweepCase, w way) [][]string {
	switch w {
	case inMulti:
		return slices.Concat([][]string{{"MULTI"}}, c.commands, [][]string{{"EXEC"}})
	case fromLua:
		d.do("SCRIPT", "FLUSH", "SYNC") // or Redis would be slowed by the garbage of a case before
		d.do("SCRIPT", "LOAD", echoScript)
		sha := string(d.do("SCRIPT", "LOAD", c.script())[0])
		return [][]string{append([]string{"EVALSHA", sha, "0"}, slices.Concat(c.commands...)...)}
	}
	return c.commands
}

// queueRun queues one run of some commands, and returns how many replies it will get.
func (d *driver) queueRun(commands [][]string) (replies int) {
	d.serial++
	for _, command := range commands {
		d.args = d.args[:0]
		for _, word := range command {
			if template := manyWords[word]; template != nil {
				d.repeat(template)
			} else {
				d.args = append(d.args, d.expand(word, d.serial))
			}
		}
		d.queue(d.args...)
	}
	return len(commands)
}

// repeat adds the words for many positions.
func (d *driver) repeat(template []string) {
	for i := range many {
		for _, word := range template {
			d.args = append(d.args, d.expand(word, d.serial*many+i))
		}
	}
}

// expand fills in the placeholder that ends a word, if any.
func (d *driver) expand(word string, serial int) string {
	prefix, name, found := strings.Cut(word, "$")
	if !found || name == "" {
		return word
	}
	switch name {
	case "v":
		return d.value
	case "dump":
		return d.payload
	case "sha":
		return echoSHA
	case "library":
		return echoLibrary
	case "functions":
		return emptyFunctionDump
	case "script":
		return echoScript
	case "e":
		return prefix + element(scatter(serial, d.size))
	case "long":
		return prefix + longElement(scatter(serial, d.size))
	case "m":
		return prefix + element(d.size/2)
	case "i":
		return prefix + strconv.Itoa(scatter(serial, d.size))
	case "id":
		return prefix + strconv.Itoa(1+scatter(serial, d.size))
	case "onward":
		return prefix + strconv.Itoa(d.size/4+serial%(d.size/2))
	case "half":
		return prefix + strconv.Itoa(d.size/2)
	case "n":
		return prefix + strconv.Itoa(d.size)
	case "next":
		return prefix + strconv.Itoa(d.size+serial)
	}
	panic("unknown placeholder in " + word)
}

// element returns names that sort as their numbers do.
func element(i int) string { return "e" + strconv.Itoa(10_000_000+i) }

var padding = strings.Repeat("p", 4<<10)

func longElement(i int) string { return element(i) + padding }

// scatter visits each number below n, far from the one before.
func scatter(i, n int) int { return i * 618_033 % n }

// discard writes what is queued, and reads replies without keeping them.
func (d *driver) discard(replies int, c sweepCase) {
	if c.rows[0].Name == "quit" {
		d.out = d.out[:0]
		for range replies {
			d.b.scope(func() { d.b.dial(d.stack).do("QUIT") })
		}
		return
	}
	for d.flush(); replies > 0; replies-- {
		line, err := d.reader.ReadSlice('\n')
		d.b.must(err)
		switch n, _ := resp.ParseInt(line[1 : len(line)-2]); {
		case line[0] == '-' && !bytes.HasPrefix(line, []byte("-NOTBUSY")):
			d.b.Fatalf("%s: %s got %s", d.stack.name, c.text, line)
		case line[0] == '*':
			replies += max(int(n), 0)
		case line[0] == '$' && n >= 0:
			_, err = d.reader.Discard(int(n) + 2)
			d.b.must(err)
		}
	}
}
