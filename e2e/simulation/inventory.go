package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/router/slot"
)

// inventoryDatabases are used by nothing else, and start on different shards.
var inventoryDatabases = []int{7, 8, 9}

// An inventory stores a fixed set of keys, which commands that ask every shard must then report whole.
type inventory struct {
	scenario *scenario
	slots    []slot.ID
	keys     []string // those of database 0
	queries  []*call
}

func (s *scenario) startInventory() workload {
	v := &inventory{scenario: s}
	s.startActor("inventory", 0, v.run)
	return v
}

func (v *inventory) run(a *actor) {
	s := v.scenario
	for _, database := range inventoryDatabases {
		a.selectDatabase(database)
		a.executeUntilAnswered("SET", "item", "1")
		v.slots = append(v.slots, slot.ForDatabase(database))
	}
	a.selectDatabase(0)
	prefix := s.newToken("item")
	for range 4 {
		key, id := s.drawKey(0, prefix)
		a.executeUntilAnswered("SET", key, "1")
		v.keys, v.slots = append(v.keys, key), append(v.slots, id)
	}
	s.reservedSlots = v.slots[:len(inventoryDatabases)]
	for a.awaitStep() {
		query := newCall("INFO", "keyspace")
		if s.world.Chance(0.5) {
			query = newCall("KEYS", "*"+prefix+"*")
		}
		a.execute(query)
		v.queries = append(v.queries, query)
	}
}

func (v *inventory) audit(*actor) {}

func (v *inventory) check() {
	s := v.scenario
	for _, query := range v.queries {
		if !query.hasSucceeded() || slices.ContainsFunc(v.slots, func(id slot.ID) bool { return s.hasLoss(id, period{0, query.answeredAt}) }) {
			continue
		}
		isWhole := len(query.reply.items) == len(v.keys)
		if query.args[0] == "INFO" {
			isWhole = !slices.ContainsFunc(inventoryDatabases, func(database int) bool {
				return !strings.Contains(query.reply.text, fmt.Sprintf("db%d:keys=1,", database))
			})
		}
		if query.args[0] == "INFO" && v.hasOutlastedMove(query) {
			continue
		}
		if s.cover("every shard's keys counted"); !isWhole {
			s.failf("keys miscounted", "%s got %q", query, query.reply.listTexts())
		}
	}
}

// hasOutlastedMove reports whether INFO may have given up waiting for a move, as it does
// after a second, because libraries send it when they connect.
func (v *inventory) hasOutlastedMove(query *call) bool {
	return query.answeredAt-query.sentAt >= time.Second && slices.ContainsFunc(v.scenario.moves, func(m *submittedMove) bool {
		return m.arrived && m.fault.start < query.answeredAt
	})
}
