// Package cluster tests what an operator does with the real binaries: starting,
// securing and watching a cluster, and moving its slots while processes die.
package cluster
