package random

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"sluice/router/command"
)

// tags put keys in three slots, which two shards share between them.
var tags = []string{"{a}", "{b}", "{c}"}

func (g *Generator) anyTag() string {
	if g.oneIn(4) {
		return pick(g, tags)
	}
	return tags[0] // most commands should meet data
}

// keyNames has the keys that each family mostly uses.
var keyNames = map[string][]string{
	"string": {"s1", "s2", "s3"}, "bitmap": {"s1", "s2", "s3"}, "list": {"l1", "l2", "l3"}, "set": {"e1", "e2", "e3"},
	"hash": {"h1", "h2"}, "sorted-set": {"z1", "z2", "z3"}, "stream": {"x1", "x2"}, "hyperloglog": {"p1", "p2", "p3"}, "geo": {"g1", "g2"},
}

// A range by name means something only where all scores are equal, so it is
// asked only of these two keys, and other commands keep off them.
const (
	lexKey   = "lex"
	plainKey = "plain"
)

var generalKeyNames = strings.Fields("s1 s2 s3 l1 l2 l3 e1 e2 e3 h1 h2 z1 z2 z3 x1 x2")

func allKeyNames() []string {
	return append([]string{lexKey, plainKey}, slices.Concat(generalKeyNames, keyNames["hyperloglog"], keyNames["geo"])...)
}

func (d *draft) key(role string) string {
	tag, names := d.tag, keyNames[d.command.Group]
	if d.maySpanSlots(d.command) && d.oneIn(3) {
		tag = pick(d.Generator, tags)
	}
	switch {
	case d.bounds == "BYLEX" && role != "destination" && d.oneIn(10):
		return tag + plainKey
	case d.bounds == "BYLEX" && role != "destination":
		return tag + lexKey
	case names == nil || d.oneIn(12):
		names = generalKeyNames
	}
	return tag + pick(d.Generator, names)
}

func (g *Generator) maySpanSlots(c *command.Command) bool {
	return g.db != 0 || (!g.atomic && (c.Route == command.Split || c.Route == command.InOrder))
}

// oddValues are put where they do not belong.
var oddValues = append(strings.Fields(`0 1 -1 2 -2 64 -0 +1 01 1.0 1.5 1e3 0x10 .5 1e400 nan inf -inf ( (1 [ [a - + * $ > ~ = # x
	2147483647 2147483648 4294967296 9223372036854775807 -9223372036854775807 -9223372036854775808 9223372036854775808
	18446744073709551615 18446744073709551616 0-0 0-1 1- 1-* (0-0 18446744073709551615-18446744073709551615
	COUNT LIMIT NX XX GT LEFT MIN WITHSCORES STREAMS MATCH`), "", " ", " 1", "1 ", "a\r\nb", "\xff\xfe")

const (
	groups    = "g1 g1 g2"
	consumers = "alice bob carol"

	// FarFuture is the first second of 2100. Absolute expiry times follow it within 1,000 seconds.
	FarFuture = 4102444800
	// Durations are large multiples of durationStep, so that no two are close.
	durationStep = 1_000_000
)

// Scripts are those that the commands run or load.
var Scripts = []string{
	"return {KEYS, ARGV}",
	"return {1, 2.9, 'x', true, false, {ok = 'FINE'}, {err = 'BAD thing'}}",
	"return KEYS[1] and redis.call('TYPE', KEYS[1])",
	"return KEYS[1] and redis.pcall('RPUSH', KEYS[1], ARGV[1] or 7)",
}

// Library has the functions that FCALL calls: Scripts, named by their index. All but the last are read-only.
var Library = func() string {
	code := "#!lua name=random"
	for i, body := range Scripts {
		flags := "'no-writes'"
		if i == len(Scripts)-1 {
			flags = ""
		}
		code += "\nredis.register_function{function_name = 'f" + strconv.Itoa(i) + "', flags = {" + flags + "}, callback = function(KEYS, ARGV) " + body + " end}"
	}
	return code
}()

// payloads are what Redis 7.4 dumps for a string, a list, a set, a sorted set and a hash.
var payloads = []string{
	"\x00\x05\x68\x65\x6c\x6c\x6f\x0c\x00\xa8\x04\xeb\xb6\x9f\x1e\xbe\x43",
	"\x12\x01\x02\x0f\x0f\x00\x00\x00\x03\x00\x81\x61\x02\x01\x01\x81\x62\x02\xff\x0c\x00\x5b\x35\x97\x8c\x11\xa4\x85\x55",
	"\x0b\x0e\x02\x00\x00\x00\x03\x00\x00\x00\x01\x00\x02\x00\x03\x00\x0c\x00\x6e\x74\x68\x22\x97\x44\xd3\x52",
	"\x11\x14\x14\x00\x00\x00\x04\x00\x81\x61\x02\x83\x31\x2e\x35\x04\x81\x62\x02\x02\x01\xff\x0c\x00\x31\x74\x80\xe5\x55\x32\x19\x2a",
	"\x10\x0c\x0c\x00\x00\x00\x02\x00\x81\x61\x02\x01\x01\xff\x0c\x00\x4f\xd0\xa7\x28\x50\x3d\x7a\x92",
}

// wordsByName has the values of the arguments that need no computing.
var wordsByName = map[string]string{
	"bit":               "0 1",
	"channel":           "news sport",
	"consumer":          consumers,
	"count":             "0 1 1 2 2 3 5 10 200 1000 -1 -3 -200",
	"cursor":            "0",
	"comparand":         "a a b c 1 x",
	"digest":            "e6c632b61e964e1f E6C632B61E964E1F 575a0b1c44d8843f 65cd25028f98f158 not-hexadecimal!", // of a, b and 1
	"encoding":          "u1 u4 u8 i8 i5 u16 i32 u63 i64 u64 i0",
	"entries-added":     "0 5 100000",
	"entries-read":      "0 1 5 -1 100000",
	"frequency":         "0 5 255 256",
	"group":             groups,
	"length":            "0 1 2 4 300",
	"limit":             "0 1 2 200",
	"min-idle-time":     "0 0 0 9000000000000",
	"name":              "worker w2",
	"message-id":        "m1 m2 m3",
	"producer-id":       "p1 p2",
	"retention-seconds": "0 100 86400 86401",
	"rank":              "1 -1 2 -2 3",
	"timeout":           "0.001",
	"type":              "string list set hash zset stream ZSET",
	"weight":            "1 2 -1 0 0.5 inf",
}

// value draws an argument by its name in the syntax.
func (d *draft) value(name string) string {
	if words, ok := wordsByName[name]; ok {
		return d.word(words)
	}
	switch name {
	case "member", "field", "element", "pivot":
		return d.member()
	case "value", "message", "arg":
		return d.text()
	case "index", "start", "stop", "end":
		return d.position()
	case "offset", "bit-offset":
		return d.offset(name == "bit-offset")
	case "amount":
		return d.word("0 1 -1 7 100 -129 255 4611686018427387904 9223372036854775807 -9223372036854775808")
	case "score", "increment":
		return d.score()
	case "min", "max":
		return d.bound(name == "min")
	case "longitude":
		return d.drawLongitude()
	case "latitude":
		return d.drawLatitude()
	case "radius", "width", "height":
		return d.word("0 0.5 3 40 200 200 700 1500 6000 30000 250000 1e7")
	case "pattern":
		return d.pattern()
	case "serialized-value":
		return pick(d.Generator, payloads)
	case "db":
		return strconv.Itoa(d.db)
	case "script":
		return pick(d.Generator, Scripts)
	case "function":
		return d.word("f0 F0 f1 f2 f3 f3 missing")
	case "sha1":
		sum := sha1.Sum([]byte(pick(d.Generator, Scripts)))
		return hex.EncodeToString(sum[:])
	case "seconds", "milliseconds", "unix-time-seconds", "unix-time-milliseconds":
		return d.time(name)
	case "id", "from-id", "to-id", "last-id", "max-deleted-id", "threshold":
		return d.streamID(name)
	}
	panic("no values for the argument " + name + " of " + d.command.Name)
}

func (g *Generator) member() string {
	switch g.rand.IntN(20) {
	case 0:
		return strings.Repeat(g.word("a b"), pick(g, []int{0, 65, 300, 9000}))
	case 1:
		return pick(g, []string{"\x00", "a\x00b", "\xff", "a b", "007", "-00", "9223372036854775807", "1.5"})
	case 2, 3:
		return "m" + g.number(0, 300)
	case 4, 5, 6, 7, 8:
		return g.number(-1, 6)
	}
	return g.word("a b c d e aa ab")
}

func (g *Generator) text() string {
	switch g.rand.IntN(6) {
	case 0:
		return g.score()
	case 1:
		bytes := make([]byte, pick(g, []int{3, 9, 45, 300}))
		for i := range bytes {
			bytes[i] = "abc\x00\xff"[g.rand.IntN(5)]
		}
		return string(bytes)
	}
	return g.member()
}

func (g *Generator) score() string {
	if g.oneIn(5) {
		return g.word("inf -inf +inf -0 0.1 -2.5 3.25 1e3 1e17 1e-7 1234567890123456 123456789.125")
	}
	return g.number(-3, 9)
}

func (g *Generator) drawLongitude() string { return g.drawCoordinate(180) }

func (g *Generator) drawLatitude() string { return g.drawCoordinate(85.05112878) }

// drawCoordinate mostly draws from one region, and otherwise from anywhere or from near the limit.
func (g *Generator) drawCoordinate(limit float64) string {
	degrees := 20 + 3*g.rand.Float64()
	switch g.rand.IntN(8) {
	case 0:
		degrees = limit * (2*g.rand.Float64() - 1)
	case 1:
		degrees = pick(g, []float64{-1, 1}) * min(limit, limit+0.1-g.rand.Float64())
	}
	return strconv.FormatFloat(degrees, 'f', -1, 64)
}

func (g *Generator) position() string {
	if g.oneIn(4) {
		return g.number(-400, 400)
	}
	return g.number(-5, 6)
}

func (g *Generator) offset(ofField bool) string {
	switch {
	case ofField && g.oneIn(4):
		return "#" + g.number(0, 5)
	case g.oneIn(8):
		return g.number(-2, 3000)
	}
	return g.number(0, 4*pick(g, []int{1, 10}))
}

func (d *draft) bound(lower bool) string {
	infinite := "+"
	if lower {
		infinite = "-"
	}
	switch {
	case d.bounds == "":
		return d.position()
	case d.bounds == "BYLEX" && d.oneIn(3):
		return infinite
	case d.bounds == "BYLEX":
		return d.word("[ (") + d.member()
	case d.oneIn(3):
		return infinite + "inf"
	}
	return pick(d.Generator, []string{"", "("}) + d.score()
}

func (d *draft) pattern() string {
	if strings.HasPrefix(d.command.Name, "sort") {
		return pick(d.Generator, []string{"#", "nosort", d.tag + "s*", d.tag + "h*->a", d.tag + "l*"})
	}
	return d.word(`* a* *1 ? [a-c] [^a]* m1?? *[sl]? \a {a}* [`)
}

func (d *draft) time(name string) string {
	switch {
	case d.command.Is(command.Blocking):
		return "1"
	case d.oneIn(12):
		return d.word("0 -1")
	case name == "unix-time-seconds":
		return d.number(FarFuture, FarFuture+3)
	case name == "unix-time-milliseconds":
		return d.number(FarFuture*1000, FarFuture*1000+3000)
	case d.command.Group == "hash" && !d.oneIn(10): // fields have a lower limit than keys
		return strconv.Itoa(durationStep * (1000 + d.rand.IntN(60_000)))
	}
	return strconv.Itoa(durationStep * (1000 + d.rand.IntN(1_000_000)))
}

func (g *Generator) newID() string {
	g.clock++
	return strconv.Itoa(g.clock/2) + "-" + pick(g, []string{"*", strconv.Itoa(g.clock % 2)})
}

// streamID mostly draws ids that were added a short while ago.
func (d *draft) streamID(name string) string {
	recent := max(0, d.clock-d.rand.IntN(pick(d.Generator, []int{10, 40, 400})))
	switch command := d.command.Name; {
	case name == "threshold" && d.oneIn(2):
		return d.word("0 1 3 10 50 120")
	case name == "threshold":
		return strconv.Itoa(recent / 2)
	case command == "xadd" && !d.oneIn(10), command == "xsetid" && name == "last-id" && d.oneIn(2):
		return d.newID()
	case command == "xreadgroup" && !d.oneIn(3):
		return ">"
	case command == "xread" && d.oneIn(3):
		return d.word("$ + 0")
	case name == "from-id" && d.oneIn(2):
		return "-"
	case name == "to-id" && d.oneIn(2):
		return "+"
	case (name == "from-id" || name == "to-id") && d.oneIn(4):
		return "(" + strconv.Itoa(recent/2)
	}
	return strconv.Itoa(recent/2) + pick(d.Generator, []string{"", "-0", "-1", "-1"})
}
