package proxy

import (
	"os"
	"runtime/debug"
)

// A collectorPacer has garbage collected sooner while there are many clients.
// The tables that hold them leave garbage as they grow, and by default the
// process would keep room for as much again as the clients take.
type collectorPacer struct {
	active       bool
	usualPercent int
}

func (p *collectorPacer) adjust(clientCount int64) {
	const manyClients, reducedPercent = 1000, 15
	switch {
	case !p.active && clientCount > manyClients && os.Getenv("GOGC") == "":
		p.active, p.usualPercent = true, debug.SetGCPercent(reducedPercent)
	case p.active && clientCount < manyClients/2:
		p.active = false
		debug.SetGCPercent(p.usualPercent)
	}
}
