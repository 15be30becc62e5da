// Package replicas tests shards of several nodes: failover under load, the
// subcommands that manage nodes and, under the build tag external, network partitions.
package replicas
