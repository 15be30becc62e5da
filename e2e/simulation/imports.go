package simulation

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"sluice/router/slot"
	"sluice/shardd/store"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
	"sluice/shardd/stream"
	"sluice/wire/auth"
	"sluice/wire/link"
)

const (
	// FirstImportSeed begins the million seeds that also run bulk loads.
	FirstImportSeed = 2 * FirstReplicatedSeed

	importDatabase  = 11 // used by nothing else
	importPartCount = 4
)

// imports replace a list again and again, in parts that each hold the number of their load.
// A reader must see all parts of one load, which is no older than the last that was acknowledged.
type imports struct {
	scenario     *scenario
	number       int // of the latest load
	acknowledged int
	reads        []importRead
}

type importRead struct {
	*call
	acknowledged int // when it was sent
}

func (s *scenario) startImports() workload {
	m := &imports{scenario: s}
	s.slots = append(s.slots, slot.ForDatabase(importDatabase))
	s.startActor("importer", 0, func(a *actor) {
		for a.awaitStep() {
			m.load(a)
		}
	})
	s.startActor("import reader", importDatabase, func(a *actor) {
		for a.awaitStep() {
			m.read(a)
		}
	})
	return m
}

func (m *imports) load(a *actor) {
	s, id := m.scenario, slot.ForDatabase(importDatabase)
	current := s.cluster.store.Current()
	owner := current.Owner(id)
	conn := stream.Dial(a.process, link.Handshake{
		Addr: owner.Addr, Nonce: s.cluster.newNonce(), Password: auth.NewPassword(password), Request: []string{link.PurposeTransfer, current.Cluster, owner.ID},
	})
	defer conn.Close()
	a.process.OnFlush = a.wake
	const timeout = 5 * time.Second
	if !a.waitUntil(timeout, func() bool { return conn.IsOpen() || conn.Err() != nil }) {
		return
	}
	exchange := func(messageType stream.Type, body []byte) bool {
		conn.Send(messageType, body)
		a.waitUntil(timeout, func() bool { _, hasAnswer := conn.Peek(); return hasAnswer || !conn.IsOpen() })
		answer, _ := conn.Peek()
		conn.Discard()
		return answer.Type == stream.TransferOK
	}
	m.number++
	isStaged := true
	chunks := store.ChunkWriter{Send: func(chunk []byte) error {
		isStaged = exchange(stream.TransferLoad, chunk)
		return nil
	}}
	for i := 0; i < importPartCount && isStaged; i++ {
		part := list.New()
		part.Push(list.Right, []byte(strconv.Itoa(m.number)))
		_ = chunks.WriteKey(store.Destination{Slot: id}, []byte("imported"), &store.Item{Kind: value.List, Value: part}, i > 0) // Send returns no error
		_ = chunks.Flush()
		a.sleep(s.world.Choose(0, s.drawRoundTrips(4), s.world.DrawDuration(time.Millisecond, 5*time.Second)))
	}
	request := stream.CommitRequest{MayReplace: true}
	request.Slots.Add(id)
	body, _ := json.Marshal(request) // numbers cannot fail to encode
	if isStaged && s.world.Chance(0.8) && exchange(stream.TransferCommit, body) {
		m.acknowledged = m.number
		s.cover("bulk load committed")
	}
}

func (m *imports) read(a *actor) {
	read := importRead{newCall("LRANGE", "imported", "0", "-1"), m.acknowledged}
	m.reads = append(m.reads, read)
	a.execute(read.call)
}

func (m *imports) audit(a *actor) {
	a.selectDatabase(importDatabase)
	m.read(a)
}

func (m *imports) check() {
	s := m.scenario
	for _, read := range m.reads {
		if !read.hasSucceeded() {
			continue
		}
		number := 0
		if parts := read.reply.listTexts(); len(read.reply.items) > 0 {
			if number, _ = strconv.Atoi(parts[0]); !slices.Equal(parts, slices.Repeat(parts[:1], importPartCount)) {
				s.failf("bulk load torn", "%s got %q", read.call, parts)
			}
		}
		if number < read.acknowledged && !s.hasLoss(slot.ForDatabase(importDatabase), period{0, read.answeredAt}) {
			s.failf("bulk load lost", "%s got load %d, after load %d was acknowledged", read.call, number, read.acknowledged)
		}
	}
}
