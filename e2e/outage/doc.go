// Package outage tests, against the real binaries, that no job is lost, doubled or
// stranded by a dead proxy, an absent or full shard, a cut link or a long script.
package outage
