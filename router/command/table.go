package command

import "slices"

// Shorthands for the table.
const (
	adds    = Write | DenyOOM
	waits   = Write | Blocking
	always  = loading | stale
	session = NoScript | always
	control = session | Fast | allowBusy
)

var (
	moveKeys    = slices.Concat(first(pops), second(inserts))
	waitKeys    = span(pops, 1, -2, 1)
	storeKeys   = slices.Concat(first(replaces), span(reads, 2, -1, 1))
	combineKeys = slices.Concat(first(replaces), numkeys(reads, 2, 0))
	radiusKeys  = func(options int) []keySpec {
		return slices.Concat(first(reads), afterKeyword(replaces, "STORE", options), afterKeyword(replaces, "STOREDIST", options))
	}
	sortKeys = slices.Concat(first(reads), found(reads, byPattern, 2))
)

const (
	subcommands   = "subcommand [arg [arg ...]]"
	helpSummary   = "Lists the subcommands."
	ends          = "<LEFT | RIGHT>"
	scanOptions   = "cursor [MATCH pattern] [COUNT count]"
	limitOption   = "[LIMIT offset count]"
	rangeOptions  = "[BYSCORE | BYLEX] [REV] " + limitOption
	weighedKeys   = "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX>]"
	expiryOptions = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"
	conditions    = "[NX | XX | GT | LT]"
	trimOptions   = "<MAXLEN | MINID> [= | ~] threshold [LIMIT count]"
	streamsOption = "STREAMS key [key ...] id [id ...]"
	sortSyntax    = "key [BY pattern] " + limitOption + " [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]"
	comparisons   = "IFEQ comparand | IFNE comparand | IFDEQ digest | IFDNE digest"
	fieldList     = "FIELDS numfields field [field ...]"
	idList        = "IDS numids id [id ...]"
	references    = "[KEEPREF | DELREF | ACKED]"
	restoreSyntax = "key milliseconds serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"
	units         = "<M | KM | FT | MI>"
	geoLimits     = "[COUNT count [ANY]] [ASC | DESC]"
	geoDetails    = "[WITHCOORD] [WITHDIST] [WITHHASH]"
	radiusOptions = "radius " + units + " " + geoDetails + " " + geoLimits
	radiusStore   = " [STORE destination | STOREDIST destination]"
	geoArea       = "<FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius " + units + " | BYBOX width height " + units + "> " + geoLimits
	scriptKeys    = "numkeys [key [key ...]] [arg [arg ...]]"
)

var listRows = []row{
	{"blmove", 6, ByKey, waits | moves, moveKeys, "source destination " + ends + " " + ends + " timeout", "LMOVE, but waits for an element."},
	{"blmpop", -5, ByKey, waits, numkeys(pops, 2, 1), "timeout numkeys key [key ...] " + ends + " [COUNT count]", "LMPOP, but waits for an element."},
	{"blpop", -3, ByKey, waits, waitKeys, "key [key ...] timeout", "Takes the head of the first list that has one, or waits for it."},
	{"brpop", -3, ByKey, waits, waitKeys, "key [key ...] timeout", "Takes the tail of the first list that has one, or waits for it."},
	{"brpoplpush", 4, ByKey, waits | moves, moveKeys, "source destination timeout", "RPOPLPUSH, but waits for an element."},
	{"lindex", 3, ByKey, ReadOnly, first(reads), "key index", "Reads the element at a position."},
	{"linsert", 5, ByKey, adds, first(inserts), "key <BEFORE | AFTER> pivot element", "Puts an element next to another."},
	{"llen", 2, ByKey, ReadOnly | Fast, first(looks), "key", "Counts the elements."},
	{"lmove", 5, ByKey, Write | moves, moveKeys, "source destination " + ends + " " + ends, "Takes an element off one list and puts it on another."},
	{"lmpop", -4, InOrder, Write, numkeys(pops, 1, 1), "numkeys key [key ...] " + ends + " [COUNT count]", "Takes elements from the first list that has any."},
	{"lpop", -2, ByKey, Write | Fast, first(pops), "key [count]", "Takes elements from the head."},
	{"lpos", -3, ByKey, ReadOnly, first(reads), "key element [RANK rank] [COUNT count] [MAXLEN length]", "Finds the positions of an element."},
	{"lpush", -3, ByKey, adds | Fast, first(inserts), "key element [element ...]", "Adds elements at the head."},
	{"lpushx", -3, ByKey, adds | Fast, first(inserts), "key element [element ...]", "LPUSH, but only to a list that exists."},
	{"lrange", 4, ByKey, ReadOnly, first(reads), "key start stop", "Reads the elements between two positions."},
	{"lrem", 4, ByKey, Write, first(deletes), "key count element", "Deletes occurrences of an element."},
	{"lset", 4, ByKey, adds, first(updates), "key index element", "Replaces the element at a position."},
	{"ltrim", 4, ByKey, Write, first(deletes), "key start stop", "Keeps only the elements between two positions."},
	{"rpop", -2, ByKey, Write | Fast, first(pops), "key [count]", "Takes elements from the tail."},
	{"rpoplpush", 3, ByKey, Write | moves, moveKeys, "source destination", "Makes one list's tail the head of another."},
	{"rpush", -3, ByKey, adds | Fast, first(inserts), "key element [element ...]", "Adds elements at the tail."},
	{"rpushx", -3, ByKey, adds | Fast, first(inserts), "key element [element ...]", "RPUSH, but only to a list that exists."},
}

var sortedSetRows = []row{
	{"bzmpop", -5, ByKey, waits, numkeys(pops, 2, 1), "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]", "ZMPOP, but waits for a member."},
	{"bzpopmax", -3, ByKey, waits | Fast, waitKeys, "key [key ...] timeout", "Takes the highest member of the first set that has one, or waits for it."},
	{"bzpopmin", -3, ByKey, waits | Fast, waitKeys, "key [key ...] timeout", "Takes the lowest member of the first set that has one, or waits for it."},
	{"zadd", -4, ByKey, adds | Fast, first(updates), "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Gives members their scores."},
	{"zcard", 2, ByKey, ReadOnly | Fast, first(looks), "key", "Counts the members."},
	{"zcount", 4, ByKey, ReadOnly | Fast, first(reads), "key min max", "Counts the members between two scores."},
	{"zdiff", -3, ByKey, ReadOnly, numkeys(reads, 1, 0), "numkeys key [key ...] [WITHSCORES]", "Reads the members that only the first set has."},
	{"zdiffstore", -4, ByKey, adds, combineKeys, "destination numkeys key [key ...]", "Saves the result of ZDIFF."},
	{"zincrby", 4, ByKey, adds | Fast, first(edits), "key increment member", "Adds to a member's score."},
	{"zinter", -3, ByKey, ReadOnly, numkeys(reads, 1, 0), weighedKeys + " [WITHSCORES]", "Reads the members that all the sets have."},
	{"zintercard", -3, ByKey, ReadOnly, numkeys(reads, 1, 0), "numkeys key [key ...] [LIMIT limit]", "Counts the members that all the sets have."},
	{"zinterstore", -4, ByKey, adds, combineKeys, "destination " + weighedKeys, "Saves the result of ZINTER."},
	{"zlexcount", 4, ByKey, ReadOnly | Fast, first(reads), "key min max", "Counts the members between two names."},
	{"zmpop", -4, InOrder, Write, numkeys(pops, 1, 1), "numkeys key [key ...] <MIN | MAX> [COUNT count]", "Takes the lowest or highest members of the first set that has any."},
	{"zmscore", -3, ByKey, ReadOnly | Fast, first(reads), "key member [member ...]", "Reads several scores."},
	{"zpopmax", -2, ByKey, Write | Fast, first(pops), "key [count]", "Takes the highest members."},
	{"zpopmin", -2, ByKey, Write | Fast, first(pops), "key [count]", "Takes the lowest members."},
	{"zrandmember", -2, ByKey, ReadOnly, first(reads), "key [count [WITHSCORES]]", "Picks members by chance."},
	{"zrange", -4, ByKey, ReadOnly, first(reads), "key min max " + rangeOptions + " [WITHSCORES]", "Reads the members between two ranks, scores or names."},
	{"zrangebylex", -4, ByKey, ReadOnly, first(reads), "key min max " + limitOption, "Reads the members between two names."},
	{"zrangebyscore", -4, ByKey, ReadOnly, first(reads), "key min max [WITHSCORES] " + limitOption, "Reads the members between two scores."},
	{"zrangestore", -5, ByKey, adds, slices.Concat(first(replaces), second(reads)), "destination source min max " + rangeOptions, "Saves the result of ZRANGE."},
	{"zrank", -3, ByKey, ReadOnly | Fast, first(reads), "key member [WITHSCORE]", "Tells a member's place, counting from the lowest."},
	{"zrem", -3, ByKey, Write | Fast, first(deletes), "key member [member ...]", "Deletes members."},
	{"zremrangebylex", 4, ByKey, Write, first(deletes), "key min max", "Deletes the members between two names."},
	{"zremrangebyrank", 4, ByKey, Write, first(deletes), "key start stop", "Deletes the members between two ranks."},
	{"zremrangebyscore", 4, ByKey, Write, first(deletes), "key min max", "Deletes the members between two scores."},
	{"zrevrange", -4, ByKey, ReadOnly, first(reads), "key start stop [WITHSCORES]", "Reads the members between two ranks, highest first."},
	{"zrevrangebylex", -4, ByKey, ReadOnly, first(reads), "key max min " + limitOption, "ZRANGEBYLEX, highest first."},
	{"zrevrangebyscore", -4, ByKey, ReadOnly, first(reads), "key max min [WITHSCORES] " + limitOption, "ZRANGEBYSCORE, highest first."},
	{"zrevrank", -3, ByKey, ReadOnly | Fast, first(reads), "key member [WITHSCORE]", "Tells a member's place, counting from the highest."},
	{"zscan", -3, ByKey, ReadOnly, first(reads), "key " + scanOptions, "Walks the members, a few at a time."},
	{"zscore", 3, ByKey, ReadOnly | Fast, first(reads), "key member", "Reads a score."},
	{"zunion", -3, ByKey, ReadOnly, numkeys(reads, 1, 0), weighedKeys + " [WITHSCORES]", "Reads the members that any of the sets has."},
	{"zunionstore", -4, ByKey, adds, combineKeys, "destination " + weighedKeys, "Saves the result of ZUNION."},
}

var streamRows = []row{
	{"xack", -4, ByKey, Write | Fast, first(updates), "key group id [id ...]", "Marks pending entries as done."},
	{"xackdel", -6, ByKey, Write | Fast | Redis8, first("RW update delete"), "key group " + references + " " + idList, "Acknowledges pending entries and deletes them."},
	{"xadd", -5, ByKey, adds | Fast, first(updates), "key [NOMKSTREAM] " + references + " [IDMPAUTO producer-id | IDMP producer-id message-id] [" + trimOptions + "] <* | id> field value [field value ...]", "Adds an entry at the end."},
	{"xautoclaim", -6, ByKey, Write | Fast, first(deletes), "key group consumer min-idle-time from-id [COUNT count] [JUSTID]", "Finds idle pending entries and gives them to a consumer."},
	{"xcfgset", -2, ByKey, Write | Fast | Redis8, first(updates), "key [IDMP-DURATION retention-seconds] [IDMP-MAXSIZE count]", "Sets how long XADD remembers the message ids of each producer, and how many."},
	{"xclaim", -6, ByKey, Write | Fast, first(updates), "key group consumer min-idle-time id [id ...] [IDLE milliseconds] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID last-id]", "Gives pending entries to a consumer."},
	{"xdel", -3, ByKey, Write | Fast, first(deletes), "key id [id ...]", "Deletes entries."},
	{"xdelex", -5, ByKey, Write | Fast | Redis8, first(deletes), "key " + references + " " + idList, "XDEL with a policy for the groups that refer to the entries."},
	{"xgroup", -2, ByKey, 0, nil, subcommands, "Manages consumer groups."},
	{"xgroup|create", -5, ByKey, adds, second(inserts), "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]", "Starts a group."},
	{"xgroup|createconsumer", 5, ByKey, adds, second(inserts), "key group consumer", "Adds a consumer to a group."},
	{"xgroup|delconsumer", 5, ByKey, Write, second(deletes), "key group consumer", "Forgets a consumer and its pending entries."},
	{"xgroup|destroy", 4, ByKey, Write, second(deletes), "key group", "Forgets a group."},
	{"xgroup|help", 2, Local, always, nil, "", helpSummary},
	{"xgroup|setid", -5, ByKey, Write, second(updates), "key group <id | $> [ENTRIESREAD entries-read]", "Moves a group's reading position."},
	{"xinfo", -2, ByKey, 0, nil, subcommands, "Describes streams."},
	{"xinfo|consumers", 4, ByKey, ReadOnly, second(reads), "key group", "Describes a group's consumers."},
	{"xinfo|groups", 3, ByKey, ReadOnly, second(reads), "key", "Describes a stream's groups."},
	{"xinfo|help", 2, Local, always, nil, "", helpSummary},
	{"xinfo|stream", -3, ByKey, ReadOnly, second(reads), "key [FULL [COUNT count]]", "Describes a stream."},
	{"xlen", 2, ByKey, ReadOnly | Fast, first(looks), "key", "Counts the entries."},
	{"xnack", -7, ByKey, Write | Fast | Redis8, first(updates), "key group <SILENT | FAIL | FATAL> " + idList + " [RETRYCOUNT count] [FORCE]", "Releases pending entries, so that any consumer can claim them at once."},
	{"xpending", -3, ByKey, ReadOnly, first(reads), "key group [[IDLE min-idle-time] from-id to-id count [consumer]]", "Shows what a group has read and not acknowledged."},
	{"xrange", -4, ByKey, ReadOnly, first(reads), "key from-id to-id [COUNT count]", "Reads the entries between two ids."},
	{"xread", -4, ByKey, ReadOnly | Blocking, found(reads, afterStreams, 1), "[COUNT count] [BLOCK milliseconds] " + streamsOption, "Reads the entries after an id, or waits for them."},
	{"xreadgroup", -7, ByKey, waits, found(reads, afterStreams, 4), "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] " + streamsOption, "Reads entries as one consumer of a group, or waits for them."},
	{"xrevrange", -4, ByKey, ReadOnly, first(reads), "key to-id from-id [COUNT count]", "XRANGE, newest first."},
	{"xsetid", -3, ByKey, adds | Fast, first(updates), "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]", "Sets a stream's last id and counters."},
	{"xtrim", -4, ByKey, Write, first(deletes), "key " + trimOptions + " " + references, "Deletes the oldest entries."},
}

var stringRows = []row{
	{"append", 3, ByKey, adds | Fast, first(inserts), "key value", "Adds bytes at the end."},
	{"decr", 2, ByKey, adds | Fast, first(edits), "key", "Subtracts one."},
	{"decrby", 3, ByKey, adds | Fast, first(edits), "key amount", "Subtracts an integer."},
	{"delex", -2, ByKey, Write | Fast | Redis8, first(mayCompare), "key [" + comparisons + "]", "Deletes a key if its string, or the digest of it, meets a condition."},
	{"digest", 2, ByKey, ReadOnly | Fast | Redis8, first(reads), "key", "Returns the XXH3 hash of a string."},
	{"get", 2, ByKey, ReadOnly | Fast, first(reads), "key", "Reads a string."},
	{"getdel", 2, ByKey, Write | Fast, first(pops), "key", "Reads a string and deletes it."},
	{"getex", -2, ByKey, Write | Fast, first(edits), "key [" + expiryOptions + " | PERSIST]", "Reads a string and changes its expiry."},
	{"getrange", 4, ByKey, ReadOnly, first(reads), "key start end", "Reads the bytes between two positions."},
	{"getset", 3, ByKey, adds | Fast, first(edits), "key value", "Writes a string and gives back the old one."},
	{"incr", 2, ByKey, adds | Fast, first(edits), "key", "Adds one."},
	{"incrby", 3, ByKey, adds | Fast, first(edits), "key amount", "Adds an integer."},
	{"incrbyfloat", 3, ByKey, adds | Fast, first(edits), "key increment", "Adds a decimal number."},
	{"lcs", -3, ByKey, ReadOnly, span(reads, 1, 1, 1), "key key [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]", "Finds the longest subsequence that two strings share."},
	{"mget", -2, Split, ReadOnly | Fast, all(reads), "key [key ...]", "Reads several strings."},
	{"mset", -3, Split, adds, span(replaces, 1, -1, 2), "key value [key value ...]", "Writes several strings."},
	{"msetnx", -3, ByKey, adds, span(creates, 1, -1, 2), "key value [key value ...]", "MSET, but only if none of the keys exists."},
	{"psetex", 4, ByKey, adds, first(replaces), "key milliseconds value", "Writes a string that lives for some milliseconds."},
	{"set", -3, ByKey, adds, first(mayEdit), "key value [NX | XX | " + comparisons + "] [GET] [" + expiryOptions + " | KEEPTTL]", "Writes a string."},
	{"setex", 4, ByKey, adds, first(replaces), "key seconds value", "Writes a string that lives for some seconds."},
	{"setnx", 3, ByKey, adds | Fast, first(creates), "key value", "Writes a string unless the key exists."},
	{"setrange", 4, ByKey, adds, first(updates), "key offset value", "Overwrites bytes from a position on."},
	{"strlen", 2, ByKey, ReadOnly | Fast, first(looks), "key", "Counts the bytes."},
	{"substr", 4, ByKey, ReadOnly, first(reads), "key start end", "The old name of GETRANGE."},
}

var bitmapRows = []row{
	{"bitcount", -2, ByKey, ReadOnly, first(reads), "key [start end [BYTE | BIT]]", "Counts the ones."},
	{"bitfield", -2, ByKey, adds, first(mayEdit), "key [GET encoding bit-offset | SET encoding bit-offset amount | INCRBY encoding bit-offset amount | OVERFLOW <WRAP | SAT | FAIL> ...]", "Reads and writes integers of any width."},
	{"bitfield_ro", -2, ByKey, ReadOnly | Fast, first(reads), "key [GET encoding bit-offset [GET encoding bit-offset ...]]", "BITFIELD, but only reads."},
	{"bitop", -4, ByKey, adds, slices.Concat(second(replaces), span(reads, 3, -1, 1)), "<AND | OR | XOR | NOT> destination key [key ...]", "Combines strings bit by bit."},
	{"bitpos", -3, ByKey, ReadOnly, first(reads), "key bit [start [end [BYTE | BIT]]]", "Finds the first one or zero."},
	{"getbit", 3, ByKey, ReadOnly | Fast, first(reads), "key offset", "Reads a bit."},
	{"setbit", 4, ByKey, adds, first(edits), "key offset bit", "Writes a bit."},
}

var hashRows = []row{
	{"hdel", -3, ByKey, Write | Fast, first(deletes), "key field [field ...]", "Deletes fields."},
	{"hexists", 3, ByKey, ReadOnly | Fast, first(looks), "key field", "Tells whether a field is there."},
	{"hexpire", -6, ByKey, adds | Fast, first(updates), "key seconds " + conditions + " " + fieldList, "Sets the time to live of fields in seconds."},
	{"hexpireat", -6, ByKey, adds | Fast, first(updates), "key unix-time-seconds " + conditions + " " + fieldList, "Sets the second at which fields expire."},
	{"hexpiretime", -5, ByKey, ReadOnly | Fast, first(reads), "key " + fieldList, "Returns the second at which fields expire."},
	{"hget", 3, ByKey, ReadOnly | Fast, first(reads), "key field", "Reads a field."},
	{"hgetall", 2, ByKey, ReadOnly, first(reads), "key", "Reads every field and value."},
	{"hgetdel", -5, ByKey, Write | Fast | Redis8, first(pops), "key " + fieldList, "Reads fields and deletes them."},
	{"hgetex", -5, ByKey, Write | Fast | Redis8, first(edits), "key [" + expiryOptions + " | PERSIST] " + fieldList, "Reads fields and changes their expiry."},
	{"hincrby", 4, ByKey, adds | Fast, first(edits), "key field amount", "Adds an integer to a field."},
	{"hincrbyfloat", 4, ByKey, adds | Fast, first(edits), "key field increment", "Adds a decimal number to a field."},
	{"hkeys", 2, ByKey, ReadOnly, first(reads), "key", "Lists the fields."},
	{"hlen", 2, ByKey, ReadOnly | Fast, first(looks), "key", "Counts the fields."},
	{"hmget", -3, ByKey, ReadOnly | Fast, first(reads), "key field [field ...]", "Reads several fields."},
	{"hmset", -4, ByKey, adds | Fast, first(updates), "key field value [field value ...]", "HSET, but replies OK."},
	{"hpersist", -5, ByKey, Write | Fast, first(updates), "key " + fieldList, "Cancels the expiry of fields."},
	{"hpexpire", -6, ByKey, adds | Fast, first(updates), "key milliseconds " + conditions + " " + fieldList, "Sets the time to live of fields in milliseconds."},
	{"hpexpireat", -6, ByKey, adds | Fast, first(updates), "key unix-time-milliseconds " + conditions + " " + fieldList, "Sets the millisecond at which fields expire."},
	{"hpexpiretime", -5, ByKey, ReadOnly | Fast, first(reads), "key " + fieldList, "Returns the millisecond at which fields expire."},
	{"hpttl", -5, ByKey, ReadOnly | Fast, first(reads), "key " + fieldList, "Returns the time to live of fields in milliseconds."},
	{"hrandfield", -2, ByKey, ReadOnly, first(reads), "key [count [WITHVALUES]]", "Picks fields by chance."},
	{"hscan", -3, ByKey, ReadOnly, first(reads), "key " + scanOptions + " [NOVALUES]", "Walks the fields, a few at a time."},
	{"hset", -4, ByKey, adds | Fast, first(updates), "key field value [field value ...]", "Writes fields."},
	{"hsetex", -6, ByKey, adds | Fast | Redis8, first(updates), "key [FNX | FXX] [" + expiryOptions + " | KEEPTTL] FIELDS numfields field value [field value ...]", "Writes fields with an expiry."},
	{"hsetnx", 4, ByKey, adds | Fast, first(inserts), "key field value", "Writes a field unless it is there."},
	{"hstrlen", 3, ByKey, ReadOnly | Fast, first(looks), "key field", "Counts the bytes of a field's value."},
	{"httl", -5, ByKey, ReadOnly | Fast, first(reads), "key " + fieldList, "Returns the time to live of fields in seconds."},
	{"hvals", 2, ByKey, ReadOnly, first(reads), "key", "Lists the values."},
}

var setRows = []row{
	{"sadd", -3, ByKey, adds | Fast, first(inserts), "key member [member ...]", "Adds members."},
	{"scard", 2, ByKey, ReadOnly | Fast, first(looks), "key", "Counts the members."},
	{"sdiff", -2, ByKey, ReadOnly, all(reads), "key [key ...]", "Reads the members that only the first set has."},
	{"sdiffstore", -3, ByKey, adds, storeKeys, "destination key [key ...]", "Saves the result of SDIFF."},
	{"sinter", -2, ByKey, ReadOnly, all(reads), "key [key ...]", "Reads the members that all the sets have."},
	{"sintercard", -3, ByKey, ReadOnly, numkeys(reads, 1, 0), "numkeys key [key ...] [LIMIT limit]", "Counts the members that all the sets have."},
	{"sinterstore", -3, ByKey, adds, storeKeys, "destination key [key ...]", "Saves the result of SINTER."},
	{"sismember", 3, ByKey, ReadOnly | Fast, first(looks), "key member", "Tells whether a member is there."},
	{"smembers", 2, ByKey, ReadOnly, first(reads), "key", "Lists the members."},
	{"smismember", -3, ByKey, ReadOnly | Fast, first(reads), "key member [member ...]", "SISMEMBER for several members."},
	{"smove", 4, ByKey, Write | Fast, moveKeys, "source destination member", "Takes a member out of one set and puts it in another."},
	{"spop", -2, ByKey, Write | Fast, first(pops), "key [count]", "Takes members by chance."},
	{"srandmember", -2, ByKey, ReadOnly, first(reads), "key [count]", "Picks members by chance."},
	{"srem", -3, ByKey, Write | Fast, first(deletes), "key member [member ...]", "Deletes members."},
	{"sscan", -3, ByKey, ReadOnly, first(reads), "key " + scanOptions, "Walks the members, a few at a time."},
	{"sunion", -2, ByKey, ReadOnly, all(reads), "key [key ...]", "Reads the members that any of the sets has."},
	{"sunionstore", -3, ByKey, adds, storeKeys, "destination key [key ...]", "Saves the result of SUNION."},
}

var hyperLogLogRows = []row{
	{"pfadd", -2, ByKey, adds | Fast, first(inserts), "key [element [element ...]]", "Adds elements to a HyperLogLog."},
	{"pfcount", -2, ByKey, ReadOnly, all("RW access"), "key [key ...]", "Estimates the number of distinct elements in the union of HyperLogLogs."},
	{"pfmerge", -2, ByKey, adds, slices.Concat(first("RW access insert"), span(reads, 2, -1, 1)), "destination [source [source ...]]", "Merges HyperLogLogs into the destination."},
}

var geoRows = []row{
	{"geoadd", -5, ByKey, adds, first(updates), "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]", "Stores positions in a sorted set."},
	{"geodist", -4, ByKey, ReadOnly, first(reads), "key member member [M | KM | FT | MI]", "Returns the distance between two members."},
	{"geohash", -2, ByKey, ReadOnly, first(reads), "key [member [member ...]]", "Returns positions as geohash strings."},
	{"geopos", -2, ByKey, ReadOnly, first(reads), "key [member [member ...]]", "Returns longitudes and latitudes."},
	{"georadius", -6, ByKey, adds, radiusKeys(6), "key longitude latitude " + radiusOptions + radiusStore, "Finds the members within a radius of a position."},
	{"georadius_ro", -6, ByKey, ReadOnly, first(reads), "key longitude latitude " + radiusOptions, "GEORADIUS without STORE."},
	{"georadiusbymember", -5, ByKey, adds, radiusKeys(5), "key member " + radiusOptions + radiusStore, "Finds the members within a radius of a member."},
	{"georadiusbymember_ro", -5, ByKey, ReadOnly, first(reads), "key member " + radiusOptions, "GEORADIUSBYMEMBER without STORE."},
	{"geosearch", -7, ByKey, ReadOnly, first(reads), "key " + geoArea + " " + geoDetails, "Finds the members within a circle or a box."},
	{"geosearchstore", -8, ByKey, adds, slices.Concat(first(replaces), second(reads)), "destination source " + geoArea + " [STOREDIST]", "Saves the result of GEOSEARCH."},
}

var keyRows = []row{
	{"copy", -3, ByKey, anyType | adds, slices.Concat(first(reads), second(replaces)), "source destination [DB db] [REPLACE]", "Duplicates a key."},
	{"del", -2, Split, anyType | Write, all(removes), "key [key ...]", "Deletes keys."},
	{"dump", 2, ByKey, anyType | ReadOnly, first(reads), "key", "Serializes a value in Redis's format."},
	{"exists", -2, Split, anyType | ReadOnly | Fast, all(looks), "key [key ...]", "Counts how many of the keys are there."},
	{"expire", -3, ByKey, anyType | Write | Fast, first(updates), "key seconds " + conditions, "Has a key expire after some seconds."},
	{"expireat", -3, ByKey, anyType | Write | Fast, first(updates), "key unix-time-seconds " + conditions, "Has a key expire at a given second."},
	{"expiretime", 2, ByKey, anyType | ReadOnly | Fast, first(reads), "key", "Tells the second at which a key expires."},
	{"keys", 2, AllSlots, anyType | ReadOnly | dangerous, nil, "pattern", "Lists every key that matches."},
	{"object", -2, ByKey, 0, nil, subcommands, "Describes values."},
	{"object|encoding", 3, ByKey, anyType | ReadOnly, second(looks), "key", "Names the way a value is stored."},
	{"object|freq", 3, ByKey, anyType | ReadOnly, second(looks), "key", "Tells how often a key is used, under an LFU eviction policy."},
	{"object|help", 2, Local, anyType | always, nil, "", helpSummary},
	{"object|idletime", 3, ByKey, anyType | ReadOnly, second(looks), "key", "Tells for how many seconds a key has not been used, under the other eviction policies."},
	{"persist", 2, ByKey, anyType | Write | Fast, first(updates), "key", "Cancels a key's expiry."},
	{"pexpire", -3, ByKey, anyType | Write | Fast, first(updates), "key milliseconds " + conditions, "Has a key expire after some milliseconds."},
	{"pexpireat", -3, ByKey, anyType | Write | Fast, first(updates), "key unix-time-milliseconds " + conditions, "Has a key expire at a given millisecond."},
	{"pexpiretime", 2, ByKey, anyType | ReadOnly | Fast, first(reads), "key", "Tells the millisecond at which a key expires."},
	{"pttl", 2, ByKey, anyType | ReadOnly | Fast, first(reads), "key", "Tells how many milliseconds a key has left."},
	{"randomkey", 1, AllSlots, anyType | ReadOnly, nil, "", "Picks a key by chance."},
	{"rename", 3, ByKey, anyType | Write, slices.Concat(first(pops), second(replaces)), "source destination", "Gives a key another name."},
	{"renamenx", 3, ByKey, anyType | Write | Fast, slices.Concat(first(pops), second(creates)), "source destination", "RENAME, but only to a name that is free."},
	{"restore", -4, ByKey, anyType | adds | dangerous, first(replaces), restoreSyntax, "Creates a key from the output of DUMP."},
	{"restore-asking", -4, ByKey, anyType | adds | dangerous | asking, first(replaces), restoreSyntax, "RESTORE, as MIGRATE sends it from a Redis Cluster."},
	{"scan", -2, ByCursor, anyType | ReadOnly, nil, scanOptions + " [TYPE type]", "Walks the keys, a few at a time."},
	{"sort", -2, ByKey, sorts | adds | dangerous, slices.Concat(sortKeys, found(replaces, afterStore, 2)), sortSyntax + " [STORE destination]", "Puts a list, set or sorted set in order."},
	{"sort_ro", -2, ByKey, sorts | ReadOnly | dangerous, sortKeys, sortSyntax, "SORT without STORE."},
	{"touch", -2, Split, anyType | ReadOnly | Fast, all(looks), "key [key ...]", "EXISTS, but it counts as a use of the keys for eviction."},
	{"ttl", 2, ByKey, anyType | ReadOnly | Fast, first(reads), "key", "Tells how many seconds a key has left."},
	{"type", 2, ByKey, anyType | ReadOnly | Fast, first(looks), "key", "Names the type of a value."},
	{"unlink", -2, Split, anyType | Write | Fast, all(removes), "key [key ...]", "The same as DEL."},
	{"wait", 3, Local, waitsForCopies, nil, "numreplicas timeout", "Waits until so many replicas have the earlier writes to this database."},
	{"waitaof", 4, Local, waitsForCopies, nil, "numlocal numreplicas timeout", "WAIT, but counts the copies that are synced to disk."},
}

var transactionRows = []row{
	{"discard", 1, Local, control, nil, "", "Drops the open transaction."},
	{"exec", 1, Local, session | skipSlowlog, nil, "", "Runs the open transaction as one step."},
	{"multi", 1, Local, control, nil, "", "Opens a transaction."},
	{"unwatch", 1, Local, control, nil, "", "Stops watching keys."},
	{"watch", -2, Local, control, all(looks), "key [key ...]", "Has the next EXEC fail if a key changes."},
}

var scriptRows = []row{
	{"eval", -3, ByKey, Script | NoScript | stale, numkeys(edits, 2, 0), "script " + scriptKeys, "Runs Lua as one step."},
	{"eval_ro", -3, ByKey, Script | NoScript | stale | ReadOnly, numkeys(reads, 2, 0), "script " + scriptKeys, "EVAL that may not write."},
	{"evalsha", -3, ByKey, Script | NoScript | stale, numkeys(edits, 2, 0), "sha1 " + scriptKeys, "Runs a known script by its digest."},
	{"evalsha_ro", -3, ByKey, Script | NoScript | stale | ReadOnly, numkeys(reads, 2, 0), "sha1 " + scriptKeys, "EVALSHA that may not write."},
	{"fcall", -3, ByKey, Script | NoScript | stale, numkeys(edits, 2, 0), "function " + scriptKeys, "Runs a function of a library."},
	{"fcall_ro", -3, ByKey, Script | NoScript | stale | ReadOnly, numkeys(reads, 2, 0), "function " + scriptKeys, "FCALL for a function with the flag no-writes."},
	{"function", -2, Local, 0, nil, subcommands, "Manages the cluster's function libraries."},
	{"function|delete", 3, Local, LoadsLibraries | NoScript | Write, nil, "library-name", "Deletes a library."},
	{"function|dump", 2, Local, LoadsLibraries | NoScript, nil, "", "Serializes the libraries in Redis's format."},
	{"function|flush", -2, Local, LoadsLibraries | NoScript | Write, nil, "[ASYNC | SYNC]", "Deletes every library."},
	{"function|help", 2, Local, always, nil, "", helpSummary},
	{"function|kill", 2, Local, NoScript | allowBusy, nil, "", "Stops a running function that has not written."},
	{"function|list", -2, Local, LoadsLibraries | NoScript, nil, "[LIBRARYNAME pattern] [WITHCODE]", "Describes the libraries and their functions."},
	{"function|load", -3, Local, LoadsLibraries | NoScript | Write | moves, nil, "[REPLACE] code", "Adds a library."},
	{"function|restore", -3, Local, LoadsLibraries | NoScript | Write | moves, nil, "payload [FLUSH | APPEND | REPLACE]", "Adds the libraries in the output of FUNCTION DUMP."},
	{"function|stats", 2, Local, LoadsLibraries | NoScript | allowBusy, nil, "", "Describes the running function, and counts the libraries."},
	{"script", -2, Local, 0, nil, subcommands, "Manages scripts."},
	{"script|exists", -3, Local, NoScript, nil, "sha1 [sha1 ...]", "Tells which scripts are known."},
	{"script|flush", -2, Local, NoScript, nil, "[ASYNC | SYNC]", "Forgets every script."},
	{"script|help", 2, Local, always, nil, "", helpSummary},
	{"script|kill", 2, Local, NoScript | allowBusy, nil, "", "Stops a running script that has not written."},
	{"script|load", 3, Local, NoScript | stale, nil, "script", "Makes a script known without running it."},
}

var pubsubRows = []row{
	{"psubscribe", -2, Local, pubsub | session | WhileSubscribed, nil, "pattern [pattern ...]", "Listens to the channels that match."},
	{"publish", 3, Local, pubsub | always | Fast | Publishes, nil, "channel message", "Sends a message to whoever listens."},
	{"pubsub", -2, Local, 0, nil, subcommands, "Describes subscriptions."},
	{"pubsub|channels", -2, Local, pubsub | always, nil, "[pattern]", "Lists the channels that have listeners."},
	{"pubsub|help", 2, Local, always, nil, "", helpSummary},
	{"pubsub|numpat", 2, Local, pubsub | always, nil, "", "Counts the patterns that have listeners."},
	{"pubsub|numsub", -2, Local, pubsub | always, nil, "[channel [channel ...]]", "Counts each channel's listeners."},
	{"pubsub|shardchannels", -2, Local, pubsub | always, nil, "[pattern]", "Lists the shard channels that have listeners."},
	{"pubsub|shardnumsub", -2, Local, pubsub | always, nil, "[channel [channel ...]]", "Counts each shard channel's listeners."},
	{"punsubscribe", -1, Local, pubsub | session | WhileSubscribed, nil, "[pattern [pattern ...]]", "Undoes PSUBSCRIBE."},
	{"spublish", 3, Local, pubsub | always | Fast | Publishes, first(channel), "channel message", "PUBLISH on a shard channel."},
	{"ssubscribe", -2, Local, pubsub | session | WhileSubscribed, all(channel), "channel [channel ...]", "Listens to shard channels."},
	{"subscribe", -2, Local, pubsub | session | WhileSubscribed, nil, "channel [channel ...]", "Listens to channels."},
	{"sunsubscribe", -1, Local, pubsub | session | WhileSubscribed, all(channel), "[channel [channel ...]]", "Undoes SSUBSCRIBE."},
	{"unsubscribe", -1, Local, pubsub | session | WhileSubscribed, nil, "[channel [channel ...]]", "Undoes SUBSCRIBE."},
}

var connectionRows = []row{
	{"auth", -2, Local, control | NoAuth, nil, "[username] password", "Logs in as a user, or as the default user."},
	{"client", -2, Local, 0, nil, subcommands, "Manages connections."},
	{"client|caching", 3, Local, session, nil, "<YES | NO>", "Overrides OPTIN or OPTOUT for the next command."},
	{"client|getname", 2, Local, session, nil, "", "Tells this connection's name."},
	{"client|getredir", 2, Local, session, nil, "", "Returns the id of the client that gets this connection's invalidations."},
	{"client|help", 2, Local, always, nil, "", helpSummary},
	{"client|id", 2, Local, session, nil, "", "Tells this connection's id, which is unique in the cluster."},
	{"client|info", 2, Local, session, nil, "", "Describes this connection."},
	{"client|kill", -3, Local, session | admin, nil, "<address | ID client-id | TYPE <NORMAL | PUBSUB> | USER username | ADDR address | LADDR address | SKIPME <YES | NO> | MAXAGE seconds ...>", "Closes connections."},
	{"client|list", -2, Local, session | admin, nil, "[TYPE <NORMAL | PUBSUB> | ID client-id [client-id ...]]", "Describes connections."},
	{"client|pause", -3, Local, session | admin, nil, "timeout [WRITE | ALL]", "Holds the writes, or all commands, of the whole cluster for some milliseconds."},
	{"client|reply", 3, Local, session, nil, "<ON | OFF | SKIP>", "Turns replies off or on."},
	{"client|setinfo", 4, Local, session, nil, "<LIB-NAME name | LIB-VER version>", "Records the client library."},
	{"client|setname", 3, Local, session, nil, "name", "Names this connection."},
	{"client|tracking", -3, Local, session, nil, "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]", "Turns invalidations for a client-side cache on or off."},
	{"client|trackinginfo", 2, Local, session, nil, "", "Describes this connection's tracking."},
	{"client|unblock", -3, Local, session | admin, nil, "client-id [TIMEOUT | ERROR]", "Ends another connection's wait."},
	{"client|unpause", 2, Local, session | admin, nil, "", "Ends CLIENT PAUSE."},
	{"echo", 2, Local, always | Fast, nil, "message", "Repeats a message."},
	{"hello", -1, Local, control | NoAuth, nil, "[protocol [AUTH username password] [SETNAME name]]", "Chooses RESP2 or RESP3, and describes the server."},
	{"ping", -1, Local, Fast | WhileSubscribed, nil, "[message]", "Checks the connection."},
	{"quit", -1, Local, control | NoAuth | WhileSubscribed, nil, "", "Hangs up after the last reply."},
	{"reset", 1, Local, control | NoAuth | WhileSubscribed, nil, "", "Makes the connection as good as new."},
	{"select", 2, Local, always | Fast, nil, "db", "Chooses a database, from 0 to 1023."},
}

var serverRows = []row{
	{"bgrewriteaof", 1, Local, admin | NoScript | noAsyncLoading, nil, "", "Has each shard replace its journal by a snapshot."},
	{"bgsave", -1, Local, admin | NoScript | noAsyncLoading, nil, "[SCHEDULE]", "Has each shard write a snapshot."},
	{"command", -1, Local, always, nil, "", "Gives the arity, flags and keys of every command."},
	{"command|count", 2, Local, always, nil, "", "Counts the commands."},
	{"command|docs", -2, Local, always, nil, "[name [name ...]]", "Gives the summary and arguments of commands."},
	{"command|getkeys", -3, Local, always, nil, "name [arg [arg ...]]", "Picks the keys out of a command."},
	{"command|getkeysandflags", -3, Local, always, nil, "name [arg [arg ...]]", "Picks the keys out of a command, and tells what it does to each."},
	{"command|help", 2, Local, always, nil, "", helpSummary},
	{"command|info", -2, Local, always, nil, "[name [name ...]]", "Gives the arity, flags and keys of commands."},
	{"command|list", -2, Local, always, nil, "[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]", "Names the commands."},
	{"config", -2, Local, 0, nil, subcommands, "Shows settings."},
	{"config|get", -3, Local, session | admin, nil, "parameter [parameter ...]", "Reads the settings that match."},
	{"config|help", 2, Local, always, nil, "", helpSummary},
	{"config|resetstat", 2, Local, session | admin, nil, "", "Zeroes the counters of INFO."},
	{"config|set", -4, Local, session | admin, nil, "parameter value [parameter value ...]", "Changes settings for the whole cluster."},
	{"dbsize", 1, AllSlots, anyType | ReadOnly | Fast, nil, "", "Counts the keys of this database."},
	{"flushall", -1, AllSlots, anyType | Write | dangerous, nil, "[ASYNC | SYNC]", "Empties every database."},
	{"flushdb", -1, AllSlots, anyType | Write | dangerous, nil, "[ASYNC | SYNC]", "Empties this database."},
	{"info", -1, Local, always | dangerous, nil, "[section [section ...]]", "Gives figures, summed over the shards."},
	{"lastsave", 1, Local, always | Fast | adminCategory | dangerous, nil, "", "Returns the time of the oldest of the shards' latest snapshots."},
	{"latency", -2, Local, 0, nil, subcommands, "Reports on delays."},
	{"latency|doctor", 2, Local, session | admin, nil, "", "Summarizes the latency events, with advice."},
	{"latency|graph", 3, Local, session | admin, nil, "event", "Draws the samples of a latency event."},
	{"latency|help", 2, Local, always, nil, "", helpSummary},
	{"latency|histogram", -2, Local, session | admin, nil, "[name [name ...]]", "Returns the distribution of the durations of commands."},
	{"latency|history", 3, Local, session | admin, nil, "event", "Lists the samples of a latency event."},
	{"latency|latest", 2, Local, session | admin, nil, "", "Lists the latest sample of each latency event."},
	{"latency|reset", -2, Local, session | admin, nil, "[event [event ...]]", "Deletes the samples of latency events."},
	{"lolwut", -1, Local, ReadOnly | Fast, nil, "[VERSION version]", "Returns the Redis version."},
	{"memory", -2, ByKey, 0, nil, subcommands, "Reports on memory."},
	{"memory|doctor", 2, Local, 0, nil, "", "Names the shards whose memory needs attention."},
	{"memory|help", 2, Local, always, nil, "", helpSummary},
	{"memory|malloc-stats", 2, Local, 0, nil, "", "Describes the heap of each shard."},
	{"memory|purge", 2, Local, 0, nil, "", "Has the shards return their free pages to the system."},
	{"memory|stats", 2, Local, 0, nil, "", "Returns the figures of INFO memory as a map."},
	{"memory|usage", -3, ByKey, ReadOnly, second(looks), "key [SAMPLES count]", "Tells how many bytes a key takes."},
	{"module", -2, Local, 0, nil, subcommands, "Describes modules."},
	{"module|help", 2, Local, always, nil, "", helpSummary},
	{"module|list", 2, Local, admin | NoScript, nil, "", "Returns an empty list."},
	{"monitor", 1, Local, session | admin, nil, "", "Streams the commands of every proxy."},
	{"role", 1, Local, session | Fast | adminCategory | dangerous, nil, "", "Lists the replicas in sync of the shard that has the fewest."},
	{"save", 1, Local, admin | NoScript | noAsyncLoading | NoMulti, nil, "", "BGSAVE that replies once the snapshots are written. Other clients are served meanwhile."},
	{"slowlog", -2, Local, 0, nil, subcommands, "Shows slow commands."},
	{"slowlog|get", -2, Local, always | admin, nil, "[count]", "Lists the latest slow commands."},
	{"slowlog|help", 2, Local, always, nil, "", helpSummary},
	{"slowlog|len", 2, Local, always | admin, nil, "", "Counts the slow commands on record."},
	{"slowlog|reset", 2, Local, always | admin, nil, "", "Forgets the slow commands."},
	{"time", 1, Local, always | Fast, nil, "", "Reads the server's clock."},
}
