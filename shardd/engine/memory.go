package engine

import (
	"encoding/binary"

	"sluice/router/command"
	"sluice/shardd/script"
	"sluice/wire/resp"
)

const (
	errOOM      resp.Error = "OOM command not allowed when used memory > 'maxmemory'."
	errDiskFull resp.Error = "MISCONF Errors writing to the journal: No space left on device"
)

// memoryPolicy decides which requests may run while a database is short of memory, or the shard of disk space.
type memoryPolicy struct {
	memoryLimits
	clients clientTracker
	disk    headroom // in bytes of the shard's data

	// The request being run.
	database   *databaseMemory
	headroom   *headroom // nil unless it began past a limit
	account    *account  // nil unless a headroom has admitted it
	isDiskFull bool
	tracks     bool // its database is near a limit, or past one
	evicts     bool // its database has an eviction policy
}

// beginRequest notes the client and the database of the next request.
func (m *memoryPolicy) beginRequest(client uint64, db int) {
	e, previous, d := m.engine, m.database, m.getDatabase(db)
	m.clients.current, m.database, m.headroom, m.account = client, d, nil, nil
	m.isDiskFull, m.evicts = e.config.DiskFull(0), d.hasPolicy
	if d.quota == 0 && e.keys.Size() <= m.relaxedSize {
		d.level, d.used = levelNormal, e.keys.GetDatabaseSize(db)
	} else {
		if previous != d && previous != nil {
			m.updateLevel(previous) // its last write may have crossed its limit
		}
		if m.updateLevel(d); d.level == levelFull {
			m.headroom = &d.headroom
		}
	}
	if !m.isDiskFull {
		m.disk.level = levelNormal
	} else if m.updateDiskHeadroom(); m.headroom == nil {
		m.headroom = &m.disk
	}
	m.tracks = m.isDiskFull || d.level >= levelNearLimit
}

// endRequest must precede commands that belong to no request.
func (m *memoryPolicy) endRequest() { m.account, m.tracks, m.evicts = nil, false, false }

// updateDiskHeadroom has a full disk act as a limit just below the data's size.
func (m *memoryPolicy) updateDiskHeadroom() {
	h := &m.disk
	if h.used = m.engine.keys.Size(); h.level == levelFull {
		h.base = min(h.base, h.used)
	} else {
		m.openHeadroom(h, h.used, diskHeadroom)
	}
}

// recordCommand notes a command that has run while tracks is set, and whether it changed data.
func (m *memoryPolicy) recordCommand(cmd *command.Command, changed bool) {
	if m.account != nil {
		used := m.engine.keys.GetDatabaseSize(m.database.index)
		if m.headroom == &m.disk {
			used = m.engine.keys.Size()
		}
		m.account.added, m.headroom.used = max(0, m.account.added+used-m.headroom.used), used
	}
	m.clients.recordCommand(cmd, changed)
}

// isRestricted reports whether a request with arguments of a size needs a call of admitWrite to add data.
func (m *memoryPolicy) isRestricted(size int64) bool {
	return m.headroom != nil || m.isOversized(m.database, size)
}

func (m *memoryPolicy) admitWrite(w *write) error {
	if m.headroom != nil {
		if m.account = m.headroom.admit(w, &m.clients); m.account != nil {
			return nil
		}
	}
	if m.isDiskFull {
		return errDiskFull
	}
	m.engine.stats.databases[m.database.index].refusedCount++
	return errOOM
}

func (m *memoryPolicy) admitCommand(cmd *command.Command, args [][]byte) error {
	if !cmd.Is(command.DenyOOM) {
		return nil
	}
	if err := m.checkGrowth(cmd, args); err != nil {
		return err
	}
	size := sumLengths(args)
	if m.isRestricted(size) {
		var w write
		m.addCommand(&w, cmd, args)
		if err := m.admitWrite(&w); err != nil {
			return err
		}
	}
	return m.checkDisk(size)
}

func (m *memoryPolicy) admitTransaction(commands []byte) error {
	x, diskErr := &m.engine.executor, m.checkDisk(int64(len(commands)))
	if !m.isRestricted(int64(len(commands))) && diskErr == nil {
		return nil
	}
	w := write{isAtomic: true}
	for rest, ok := x.inner.Parse(commands); ok; rest, ok = x.inner.Parse(rest) {
		if cmd, err := command.Lookup(x.inner.Args); err == nil {
			m.addCommand(&w, cmd, x.inner.Args)
		}
	}
	if w.roles&rolesThatAdd == 0 {
		return nil
	}
	if m.isRestricted(w.size) {
		if err := m.admitWrite(&w); err != nil {
			return err
		}
	}
	return diskErr
}

// admitScriptWrite decides at a script's first write, so that none is cut in half.
func (m *memoryPolicy) admitScriptWrite(run *script.Request, first *command.Command) error {
	addsData, allowsOOM, size := first.Is(command.DenyOOM), run.Script.AllowsOOM(), sumLengths(run.Keys)+sumLengths(run.Args)
	if (addsData || !allowsOOM) && m.isRestricted(size) {
		w := write{roles: roleUpdate | commandRoles[first.ID]&roleRemove, isAtomic: true}
		if allowsOOM {
			w.roles |= roleRemove
		}
		w.code = binary.LittleEndian.Uint64(run.Script.Digest[:]) + uint64(len(run.Args))
		w.database, w.size = m.database.index, size
		if err := m.admitWrite(&w); err != nil {
			return err
		}
	}
	if addsData {
		return m.checkDisk(size)
	}
	return nil
}

// checkDisk refuses a request that would fill the disk. On one that is full already, the headroom decides.
func (m *memoryPolicy) checkDisk(requestSize int64) error {
	if !m.isDiskFull && m.engine.config.DiskFull(int(requestSize)) {
		return errDiskFull
	}
	return nil
}

// addCommand adds one command to the description of a write. Repeating a command does not change the shape.
func (m *memoryPolicy) addCommand(w *write, cmd *command.Command, args [][]byte) {
	if id := m.engine.executor.slotID; cmd.Is(command.DenyOOM) && w.roles&rolesThatAdd == 0 && id != noSlot {
		w.database, w.firstID = id.Database(), cmd.ID
		if item, found := m.engine.keys.Slot(id).Get(args[1]); found && item.Value != nil && item.Value.Len() > maxShortLength {
			w.target = keyLong
		} else if found {
			w.target = keyShort
		}
	}
	w.code |= 1<<(cmd.ID%37) | 1<<(37+cmd.ID%27) // coprime moduli, so that no two commands set the same bits
	w.roles |= getRole(cmd, args)
	w.size += sumLengths(args)
}

func sumLengths(args [][]byte) (size int64) {
	for _, arg := range args {
		size += int64(len(arg))
	}
	return size
}
