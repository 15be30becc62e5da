package store

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"sluice/router/slot"
)

func TestPromptExpiryAmongManyKeys(t *testing.T) {
	const keyCount, spreadMillis, observedMillis, maxDelay = 200_000, 20_000, 1000, 16
	k, id, random := New(), slot.ForDatabase(1), rand.New(rand.NewPCG(1, 0))
	k.SetOwned(id, true)
	k.Now, k.ExpiresPromptly = 1, true
	expiries, dueCount := make([]int64, keyCount), 0
	for i := range expiries {
		if expiries[i] = 1 + random.Int64N(spreadMillis); expiries[i]+maxDelay+1 < observedMillis {
			dueCount++
		}
		k.Slot(id).SetString(strconv.AppendInt(nil, int64(i), 10), []byte("v"), expiries[i])
	}
	k.OnExpire = func(_ slot.ID, key []byte) {
		i, _ := strconv.Atoi(string(key))
		if delay := k.Now - expiries[i] - 1; delay < 0 || delay > maxDelay {
			t.Fatalf("key %d expired with a delay of %d ms, expected 0 to %d", i, delay, maxDelay)
		}
		if expiries[i]+maxDelay+1 < observedMillis {
			dueCount--
		}
	}
	for ; k.Now <= observedMillis; k.Now++ {
		for more := true; more; {
			more = k.Expire(512)
		}
	}
	if dueCount != 0 {
		t.Errorf("%d keys that were due have not expired", dueCount)
	}
}
