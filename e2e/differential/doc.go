// Package differential holds the tests that compare Sluice with a running Redis 7.4.
// They need the build tag external. To try one family of commands on other seeds:
//
//	SLUICE_SEEDS=100-120 go test -tags external ./e2e/differential -run Random/list
package differential
