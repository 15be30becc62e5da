// Package scenario plays the conversations in testdata against the real binaries
// and, under the build tag external, against Redis, which proves their expected values.
//
//	== a push serves a waiter
//	a: BLPOP jobs 0 -> blocks
//	b: RPUSH jobs x | LLEN jobs -> 1 | 0
//	a: -> ["jobs", "x"]
//
// A scenario starts at "==" with no data, and is played on database 0 and on a
// numbered one. After its name, [db0] or [numbered] picks one, and [sluice] leaves Redis out.
//
// A step names a client, what it sends, and the replies it then reads. Clients a,
// c, e use one proxy and b, d, f another. Commands are quoted as in redis-cli, and
// those joined by " | " go out in one write. In their place may stand !close,
// !half-close or !raw "bytes". With "~>" for "->", the step is repeated until it holds.
//
// Replies are written as by harness.Reply. "blocks" waits until the client is
// parked, so the replies of clients that were served must have been read before.
// "closed" expects the end of the connection. <> matches any text; so does <name>,
// which from then on stands for that text, in commands too. A line "redis -> ..."
// gives Redis's replies to the step before it, where Sluice differs on purpose.
package scenario
