// Package clients tests that client libraries and Redis's own tools work
// against Sluice with their default settings.
package clients
