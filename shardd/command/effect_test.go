package command

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEffectsReplayToTheSameData(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	original, replayed := newOutcomeRig(), newOutcomeRig()
	drawElement := func() string { return strings.Repeat(fmt.Sprint(random.IntN(300)), 1+random.IntN(2)*20) }
	templates := []string{
		"RPUSH l @ @ @ @ @ @ @ @", "SADD s1 @ @", "SADD s2 @", "ZADD z # @ -0 @",
		"LREM l # @", "LREM l -# @", "LINSERT l BEFORE @ @", "LINSERT l AFTER @ @", "SORT l ALPHA LIMIT # # STORE dl",
		"SINTERSTORE ds s1 s2", "SDIFFSTORE ds s2 s1", "ZINTERSTORE dz 2 z s1", "ZRANGESTORE dz z # 200", "ZINTERSTORE dl 1 none",
	}
	const plainTemplateCount = 4
	for range 3000 {
		choice := random.IntN(len(templates))
		line := templates[choice]
		for strings.ContainsAny(line, "@#") {
			line = strings.Replace(strings.Replace(line, "@", drawElement(), 1), "#", fmt.Sprint(1+random.IntN(3)), 1)
		}
		args := bytes.Fields([]byte(strings.Replace(line, "LREM l 3", "LREM l 0", 1)))
		err := original.call(args)
		switch {
		case err != nil || !original.Dirty:
		case IsBinaryEffect(original.Effect):
			err = ApplyEffect(replayed.Slot, original.Effect)
		case choice < plainTemplateCount:
			err = replayed.call(args)
		case bytes.Contains(original.Effect, []byte("DEL")):
			err = replayed.call([][]byte{[]byte("DEL"), bytes.Fields(original.Effect)[4]})
		default:
			t.Fatalf("%s has no effect", line)
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if random.IntN(30) == 0 {
			expectSameData(t, original, replayed)
		}
	}
	expectSameData(t, original, replayed)
}

func expectSameData(t *testing.T, original, replayed *outcomeRig) {
	t.Helper()
	for _, query := range []string{
		"LRANGE l 0 -1", "LRANGE dl 0 -1", "SMEMBERS ds", "ZRANGE dz 0 -1 WITHSCORES", "OBJECT ENCODING ds", "OBJECT ENCODING dz",
	} {
		if expected, actual := original.describe(query), replayed.describe(query); actual != expected {
			t.Fatalf("%s gives %.200q after replay, expected %.200q", query, actual, expected)
		}
	}
}

func FuzzApplyEffect(f *testing.F) {
	for _, seed := range []string{"\x01\x01l\x00\x01\x01", "\x01\x01l\x01\x00", "\x01\x01l\x03", "\x02\x01l\x04x", "\x02\x01m\x00", "\x03\x12\x01l"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, effect []byte) {
		r := newOutcomeRig()
		r.describe("RPUSH l a b c")
		if IsBinaryEffect(effect) && ApplyEffect(r.Slot, effect) != nil && effect[0] != tagStore {
			r.expect(t, "LRANGE l 0 -1 => a b c")
		}
	})
}
