package queues

import (
	"strconv"
	"testing"

	"sluice/shardd/store/dict"
)

func TestCountsAmongManyKeys(t *testing.T) {
	const secondCount, otherKeyCount, start = 20, 2000, 1_800_000_000_000
	var m Monitor
	push := func(key string, now int64) KeyID {
		access := Access{ID: MakeKeyID(0, dict.Hash([]byte(key))), Key: []byte(key), Now: now}
		m.RecordChange(&access, 1, 0, 100)
		return access.ID
	}
	var fast, slow KeyID
	for now := int64(start); now < start+1000*secondCount; now += 1000 {
		for i := range otherKeyCount {
			push(strconv.Itoa(i), now)
			fast = push("fast", now)
		}
		slow = push("slow", now)
	}
	fastCount, slowCount := m.activities.find(fast).pushCount, m.activities.find(slow).pushCount
	if expected := int64(secondCount * otherKeyCount); fastCount < expected*9/10 || fastCount > expected*11/10 || slowCount != secondCount {
		t.Errorf("counted %d and %d pushes, expected about %d and exactly %d", fastCount, slowCount, expected, secondCount)
	}
}
