//go:build external

package simulation

var eventVariants = []variant{
	{"a slot move invalidates nothing", focusOnShards(2, "caches", "always", moveSlotsName), "stale cache", []substitution{
		{"shardd/engine/slots.go", "o.apply(&change); state != owned {", "o.apply(&change); state != owned && !BROKEN {"},
	}},
	{"a lost link invalidates nothing", focusOnShards(1, "caches", "always", killNodeName), "stale cache", []substitution{
		{"proxy/client/invalidations.go", "func(*tracker) bool { return true }", "func(*tracker) bool { return !BROKEN }"},
	}},
}
