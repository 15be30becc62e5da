package engine

import (
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func TestScriptIsSuspendedAfterEachSlowCommand(t *testing.T) {
	f := newMemoryFixture(t)
	var now time.Duration
	f.config.Clock = func() time.Duration {
		now += 100 * time.Millisecond
		return now
	}
	body := resp.AppendCommand(nil, "EVAL", "for i = 1, 5 do redis.call('sunion', 'a', 'b') end return redis.call('incr', 'n')", "0")
	sliceCount := 1
	for f.Run(&f.origin, &link.Frame{Kind: link.KindCommand, Slot: uint16(slot.ForDatabase(1)), Body: body}); f.Busy(); f.Resume() {
		sliceCount++
	}
	if reply := string(f.reply[link.HeaderSize:]); sliceCount != 6 || reply != ":1\r\n" {
		t.Fatalf("got %q in %d slices, expected 1 in 6", reply, sliceCount)
	}
}
