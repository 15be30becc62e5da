// Package info holds a proxy's counters, and renders INFO and CONFIG GET from
// figures that its caller has collected.
package info

import (
	"slices"
	"strings"
	"time"

	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// Server describes a proxy's process. Every field may be zero.
type Server struct {
	Version, RunID string
	Host, Port     string // of the listener
	PID            int
	MaxClients     int
	Executable     string
	IsSupervised   bool // by systemd
	GetCPUTime     func() (user, system time.Duration)
}

// A Page is INFO's reply. Its caller sets the fields, of which Needs says which are used.
type Page struct {
	Server   *Server
	Map      *slot.Map
	Settings slot.Settings
	Time     time.Time
	Uptime   time.Duration
	Shards   []link.ShardStats
	Workers  []Report
	User     *acl.User // who asks
	Memory   MemoryScope

	sections []section
	text     []byte
}

type section struct {
	title   string
	write   func(*Page)
	needs   Sources
	verbose bool // it is left out by default
}

// Sources says which figures of other processes a page is made from.
type Sources struct {
	Shards, Workers bool
	Parts           link.StatsParts
}

var sections = []section{
	{title: "Server", write: (*Page).writeServer},
	{title: "Clients", write: (*Page).writeClients, needs: Sources{Shards: true, Workers: true}},
	{title: "Memory", write: (*Page).writeMemory, needs: Sources{Shards: true, Workers: true, Parts: link.StatsProcess | link.StatsMemory}},
	{title: "Persistence", write: (*Page).writePersistence, needs: Sources{Shards: true, Parts: link.StatsProcess}},
	{title: "Stats", write: (*Page).writeStats, needs: Sources{Shards: true, Workers: true, Parts: link.StatsProcess}},
	{title: "Replication", write: (*Page).writeReplication, needs: Sources{Shards: true, Parts: link.StatsProcess}},
	{title: "CPU", write: (*Page).writeCPU, needs: Sources{Shards: true, Parts: link.StatsProcess}},
	{title: "Modules", write: func(*Page) {}},
	{title: "Commandstats", write: (*Page).writeCommandStats, needs: Sources{Shards: true, Workers: true, Parts: link.StatsCommands}, verbose: true},
	{title: "Errorstats", write: (*Page).writeErrorStats, needs: Sources{Shards: true, Workers: true}},
	{title: "Latencystats", write: (*Page).writeLatencyStats, needs: DurationSources, verbose: true},
	{title: "Cluster", write: func(p *Page) { p.writeField("cluster_enabled", 0) }},
	{title: "Sluice", write: (*Page).writeSluice, needs: Sources{Shards: true, Workers: true}},
	{title: "Keyspace", write: (*Page).writeKeyspace, needs: Sources{Shards: true, Parts: link.StatsDatabases | link.StatsExpiries}},
}

func (s section) isNamedBy(name []byte) bool {
	return resp.Is(name, strings.ToLower(s.title)) || resp.Is(name, "all") || resp.Is(name, "everything") ||
		resp.Is(name, "default") && !s.verbose
}

// NewPage returns a page with the sections that INFO's arguments name.
func NewPage(names [][]byte) *Page {
	if len(names) == 0 {
		names = [][]byte{[]byte("default")}
	}
	return &Page{sections: slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
		return !slices.ContainsFunc(names, s.isNamedBy)
	})}
}

// Needs returns the sources of the page's sections.
func (p *Page) Needs() (needs Sources) {
	for _, s := range p.sections {
		needs = Sources{needs.Shards || s.needs.Shards, needs.Workers || s.needs.Workers, needs.Parts | s.needs.Parts}
	}
	return needs
}

// Render returns the page's text.
func (p *Page) Render() string {
	const usualSize = 5 << 10
	p.text = make([]byte, 0, usualSize)
	for i, s := range p.sections {
		if i > 0 {
			p.text = append(p.text, "\r\n"...)
		}
		p.text = append(p.text, "# "+s.title+"\r\n"...)
		s.write(p)
	}
	return string(p.text)
}
