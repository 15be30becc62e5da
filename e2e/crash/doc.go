// Package crash tests the real binaries under faults: killed shards, cut links,
// clients that leave, and damaged data directories. No job may be lost or doubled.
package crash
