package queues

import (
	"math/rand/v2"
	"testing"
)

func TestConsumerTableStaysBoundedAndConsistent(t *testing.T) {
	var m Monitor
	var origins [3]Origin
	table, random, now := &m.consumers, rand.New(rand.NewPCG(1, 0)), second(1_800_000_000)
	for step := range 300_000 {
		client := Client{&origins[random.IntN(len(origins))], random.Uint64N(300) * random.Uint64N(2)}
		switch operation := random.IntN(20_000); {
		case operation == 0:
			m.RemoveOrigin(client.Origin)
		case operation < 10:
			now += second(random.IntN(600))
			table.prune(now)
		case operation < 100 && client.ID != 0:
			m.RemoveClient(client.ID)
		default:
			table.record(client, MakeKeyID(0, random.Uint64N(2000)*0x9e3779b97f4a7c15), now)
		}
		if step%10_000 == 0 {
			checkConsumerTable(t, table)
		}
	}
	for i := range origins {
		m.RemoveOrigin(&origins[i])
	}
	if len(table.byClient)+len(table.countByKey)+table.slotCount != 0 || origins != [3]Origin{} {
		t.Errorf("%d clients, %d keys and %d slots outlast their origins", len(table.byClient), len(table.countByKey), table.slotCount)
	}
}

func checkConsumerTable(t *testing.T, table *consumerTable) {
	expected := map[KeyID]int32{}
	for _, c := range table.byClient {
		if len(c.attempts) > maxAttemptSlots || int(c.keyCount) > len(c.attempts)/2 {
			t.Fatalf("client %d has %d keys in %d slots", c.ID, c.keyCount, len(c.attempts))
		}
		for _, a := range c.attempts {
			expected[a.key]++
		}
	}
	delete(expected, 0)
	for key, count := range table.countByKey {
		if count != expected[key] || len(expected) != len(table.countByKey) {
			t.Fatalf("key %x has %d consumers, expected %d", key, count, expected[key])
		}
	}
}
