// Package limits tests that no client, however it behaves, makes the real
// binaries grow without bound or stop serving the others.
package limits
