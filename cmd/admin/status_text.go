package admin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
)

// WriteText writes the status for people.
func (s *Status) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	s.writeShards(table)
	if slices.ContainsFunc(s.Shards, func(shard ShardStatus) bool { return len(shard.Replicas) > 0 }) {
		s.writeNodes(table)
	}
	fmt.Fprintln(table, "\nPROXY\tPID")
	for _, proxy := range s.Proxies {
		fmt.Fprintf(table, "%s\t%d\n", proxy.Addr, proxy.PID)
	}
	for i, note := range s.listNotes() {
		if i == 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintln(table, note+".")
	}
	return table.Flush()
}

func (s *Status) writeShards(table io.Writer) {
	fmt.Fprintln(table, "SHARD\tADDRESS\tPID\tSTATE\tDURABILITY\tKEYS\tMEMORY\tWAITERS\tSLOTS\tDATABASES")
	for _, shard := range s.Shards {
		figures := "-\t-\t-"
		if shard.Error == "" {
			figures = fmt.Sprintf("%d\t%s\t%d", shard.Keys, size(shard.Memory), shard.Waiters)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\t%s\n", shard.ID, shard.Addr, shard.PID, shard.getState(), shard.Durability, figures,
			cmp.Or(listRanges(shard.Slots), "-"), cmp.Or(list(shard.Databases, strconv.Itoa), "-"))
	}
}

func (s *ShardStatus) getState() string {
	if s.Up {
		return "up"
	}
	return stateDown
}

func (s *Status) writeNodes(table io.Writer) {
	fmt.Fprintln(table, "\nNODE\tSHARD\tADDRESS\tPID\tROLE\tSTATE\tIN SYNC\tLAG")
	for _, shard := range s.Shards {
		for i, node := range shard.Nodes {
			addr, state, inSync, lag := shard.Addr, shard.getState(), "no", "-"
			if i > 0 {
				replica := shard.Replicas[i-1]
				if addr, state = replica.Addr, replica.State; replica.LagBatches != nil {
					lag = strconv.FormatUint(*replica.LagBatches, 10)
				}
			}
			if node.InSync {
				inSync = "yes"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\t%s\t%s\n", node.ID, shard.ID, addr, node.PID, node.Role, state, inSync, lag)
		}
	}
}

func (s *Status) listNotes() (notes []string) {
	for _, shard := range s.Shards {
		if shard.Error != "" {
			notes = append(notes, "Note: "+shard.Error)
		}
	}
	for _, move := range s.Moves {
		notes = append(notes, "Moving "+move.text)
	}
	for _, warning := range s.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	return notes
}
