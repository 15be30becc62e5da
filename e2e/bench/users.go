package main

import "strings"

// measureUsers compares the CPU time of pipelined commands of the default user with that of users whose rules are checked.
func measureUsers(b *bench) {
	const commandCount = 500_000
	stacks := b.running(sluice, valkey)
	for _, user := range [][2]string{
		{"The default user", ""},
		{"A tenant", "+@all ~* &* db=3"},
		{"A tenant with key patterns", "+@all -@dangerous ~lock:* %R~config:* ~job:* db=3"},
	} {
		b.compareOne(stacks, user[0]+": CPU for each pipelined SET, ns", func(s *stack) float64 {
			c := b.dialDB(s, 3)
			if user[1] != "" {
				c.do(strings.Fields("ACL SETUSER bench reset on nopass " + user[1])...)
				c.do("AUTH", "bench", "any")
			}
			before, set := cpuTime(s.pids()...), []string{"SET", "job:12345", "xxx"}
			c.fill(commandCount, func(int) []string { return set })
			return float64(cpuTime(s.pids()...)-before) / commandCount
		})
	}
}
