package main

import (
	"strconv"
	"strings"
)

// A family is some keys, and the cases that run on them in order.
//
// Cases are separated by lines or bars, and the commands of a case by semicolons. In them:
//
//	$n, $half  the size, and half of it
//	$i, $e     a position that changes with each run, and the element there
//	$id        the stream entry there
//	$onward    a position in the middle that grows with each run
//	$m         the element in the middle
//	$next      a number above the size that grows with each run
//	$v         a string of the size
//	$dump      Redis's reply to DUMP k
//	$long      $e with 4 kB more
//
// The names in manyWords stand for a thousand positions, and end a command.
type family struct {
	name  string
	db    int
	sizes []size
	fill  func(*driver)
	cases string
}

type size struct {
	name string
	n    int
}

var (
	elements = []size{{"10", 10}, {"1,000", 1000}, {"1M", 1_000_000}}
	lengths  = []size{{"16 B", 16}, {"1 MB", 1 << 20}}
	oneSize  = elements[:1]
	crowds   = []size{{"10", 10}, {"10,000", 10_000}}
	batches  = elements[1:]
)

const many = 1000

var manyWords = map[string][]string{"$elements": {"$e"}, "$fields": {"$e", "1"}, "$scored": {"$i", "$e"}, "$ids": {"$id"}, "$run": {"$onward"}}

const (
	// oneByOne names the commands for which the proxy stops a client's pipeline, mostly to ask every shard.
	oneByOne = "unpipelined"

	echoScript = "return ARGV[1]"
	echoSHA    = "098e0f0d1448c0a81dafe820f66d460eb09263da"

	echoLibrary = "#!lua name=bench\nredis.register_function{function_name = 'echo', flags = {'no-writes'}, callback = function(_, args) return args[1] end}"
	// emptyFunctionDump is the reply to FUNCTION DUMP without libraries.
	emptyFunctionDump = "\x0c\x00\x96\xedh\x80\xf5U<\x93"
)

var families = []family{
	{"string", 1, lengths, fillStrings, `
		GET k | SET k $v | SET k $v XX GET EX 9999 | SETEX k 9999 $v | PSETEX k 9999999 $v | GETSET k $v | GETEX k EX 9999
		SETNX new $v; DEL new | SET new $v; GETDEL new | MGET k other | MSET k $v other $v | MSETNX new $v; UNLINK new
		SET k $v IFEQ $v | SET k $v IFDNE 0000000000000000 | DIGEST k | SET new $v; DELEX new IFEQ $v
		DUMP k | RESTORE new 0 $dump REPLACE | RESTORE-ASKING new 0 $dump REPLACE
		STRLEN k | GETRANGE k $i $i | SUBSTR k 0 -1 | SETRANGE k $i v | SETRANGE k 0 $v | SET new $v; APPEND new $v
		COPY k new REPLACE | RENAME k new; RENAME new k | MEMORY USAGE k | OBJECT ENCODING k | OBJECT FREQ missing | OBJECT IDLETIME missing
		BITCOUNT k | BITCOUNT k 3 -3 BIT | BITPOS zeros 1 | GETBIT k $i | SETBIT other $i 1
		BITFIELD other INCRBY u8 $i 1 GET i16 3 | BITFIELD_RO k GET u32 $i
		BITOP AND new k other | BITOP OR new k other zeros | BITOP XOR new k other | BITOP NOT new k
		LCS k short | LCS k short LEN | LCS short k IDX
		ECHO $v | PUBLISH news $v | SPUBLISH news $v
		EVAL $script 1 k $v | EVAL_RO $script 1 k $v | EVALSHA $sha 1 k $v | EVALSHA_RO $sha 1 k $v
		FCALL echo 1 k $v | FCALL_RO echo 1 k $v
		RPUSH list $v; LPOP list | HSET hash f $v; HGET hash f | SADD set $v; SPOP set | ZADD zset 1 $v; ZPOPMIN zset
		XADD stream MAXLEN 1 * f $v; XRANGE stream - + | APPEND k v
		SET k $v; FLUSHDB | SET k $v; FLUSHALL`},
	{"number", 1, oneSize, func(*driver) {}, `
		INCR k | DECR k | INCRBY k 7 | DECRBY k 7 | INCRBYFLOAT whole 2 | INCRBYFLOAT k 0.1
		HINCRBY h f 7 | HINCRBYFLOAT h whole 2 | HINCRBYFLOAT h f 0.1`},
	{"list", 1, elements, fillList, `
		DUMP k | RESTORE new 0 $dump; DEL new
		LLEN k | LINDEX k $i | LSET k $i $e | LRANGE k $i $i | LRANGE k 0 99 | LRANGE k 0 -1
		LPOS k $m | LPOS k $m RANK -1 COUNT 0 | LINSERT k BEFORE $m x; LREM k 1 x | LREM k 0 x
		LPUSH k x; LPOP k | RPUSH k x; RPOP k | LPUSHX k x; BLPOP k 1 | RPUSHX k x; BRPOP k 1 | LPUSH k x; LTRIM k 1 -1
		LPUSH k a b c d e; LPOP k 5 | LPUSH k x; LMPOP 1 k LEFT | LPUSH k x; BLMPOP 1 1 k LEFT
		LMOVE k new LEFT RIGHT; BLMOVE new k RIGHT LEFT 1 | RPOPLPUSH k k | BRPOPLPUSH k k 1
		COPY k new; DEL new | COPY k new; LTRIM new 1 1; DEL new | COPY k new; RPOP new $n | MEMORY USAGE k
		SORT_RO k ALPHA LIMIT 0 5 | SORT k BY nosort STORE new`},
	{"numbers", 1, elements, fillNumbers, `
		SORT list | SORT list DESC LIMIT 0 5 | SORT_RO list BY weight* GET # LIMIT 0 5 | SORT k STORE new
		SISMEMBER k $i | SREM k $i; SADD k $i | SMEMBERS k | SINTERCARD 2 k k | SUNIONSTORE new k`},
	{"hash", 1, elements, fillHash, `
		DUMP k | RESTORE new 0 $dump; DEL new
		HLEN k | HGET k $e | HEXISTS k $e | HSTRLEN k $e | HMGET k $e $m x | HSET k $e 1 | HMSET k $e 1 $m 2
		HDEL k $e; HSETNX k $e 1 | HINCRBY k $e 1 | HINCRBYFLOAT k $e 0.5 | HGETALL k | HKEYS k | HVALS k
		HRANDFIELD k | HRANDFIELD k 5 WITHVALUES | HRANDFIELD k -5 | HRANDFIELD k $half
		HSCAN k 0 | HSCAN k 0 MATCH *7 COUNT 1000 NOVALUES | COPY k new; DEL new | MEMORY USAGE k
		HEXPIRE k 9999 FIELDS 1 $e; HPERSIST k FIELDS 1 $e | HPEXPIRE k 9999999 FIELDS 1 $e | HEXPIREAT k 9999999999 FIELDS 2 $e $m
		HPEXPIREAT k 9999999999999 GT FIELDS 1 $e | HTTL k FIELDS 1 $e | HPTTL k FIELDS 2 $e $m | HEXPIRETIME k FIELDS 1 $e
		HPEXPIRETIME k FIELDS 1 $e | HGETEX k EX 9999 FIELDS 1 $e | HGETDEL k FIELDS 1 $e; HSETEX k EX 9999 FIELDS 1 $e 1`},
	{"set", 1, elements, fillSets, `
		DUMP k | RESTORE new 0 $dump; DEL new
		SCARD k | SISMEMBER k $e | SMISMEMBER k $e $m x | SREM k $e; SADD k $e | SMOVE k few $m; SMOVE few k $m | SMEMBERS k
		SRANDMEMBER k | SRANDMEMBER k 5 | SRANDMEMBER k -5 | SRANDMEMBER k $half | SSCAN k 0 | SSCAN k 0 COUNT 1000
		SINTER k other | SINTER k few | SINTERCARD 2 k other LIMIT 3 | SINTERSTORE new k other
		SUNION k other | SUNIONSTORE new k other | SDIFF k other | SDIFF few k | SDIFFSTORE new k few; DEL new
		COPY k new; DEL new | COPY k new; SPOP new $half; DEL new | MEMORY USAGE k
		SADD k $next; SPOP k | SADD k a$next b$next; SPOP k 2`},
	{"zset", 1, elements, fillSortedSets, `
		DUMP k | RESTORE new 0 $dump; DEL new
		ZCARD k | ZSCORE k $e | ZMSCORE k $e $m x | ZRANK k $e | ZREVRANK k $e WITHSCORE | ZCOUNT k $i +inf
		ZADD k $i $e | ZADD k GT CH $i $e | ZREM k $e; ZADD k $i $e | ZINCRBY k 2.5 $e; ZINCRBY k -2.5 $e
		ZRANGE k $i $i | ZRANGE k 0 99 WITHSCORES | ZRANGE k 0 -1 | ZREVRANGE k 0 -1 WITHSCORES
		ZRANGE k $i +inf BYSCORE LIMIT 0 5 | ZRANGEBYSCORE k -inf +inf LIMIT $half 5 | ZREVRANGEBYSCORE k $i -inf WITHSCORES LIMIT 0 5
		ZRANDMEMBER k | ZRANDMEMBER k 5 WITHSCORES | ZRANDMEMBER k -5 | ZRANDMEMBER k $half | ZSCAN k 0 | ZSCAN k 0 COUNT 1000
		ZADD k -1 x; ZPOPMIN k | ZADD k inf x; ZPOPMAX k | ZADD k -1 x; BZPOPMIN k 1 | ZADD k inf x; BZPOPMAX k 1
		ZADD k -1 x -2 y; ZMPOP 1 k MIN COUNT 2 | ZADD k -1 x; BZMPOP 1 1 k MIN
		ZREMRANGEBYRANK k $i $i; ZADD k $i $e | ZREMRANGEBYSCORE k $i $i; ZADD k $i $e
		ZINTER 2 k other | ZINTER 2 k few WITHSCORES | ZINTERCARD 2 k other LIMIT 3 | ZINTERSTORE new 2 k other
		ZUNION 2 k few | ZUNIONSTORE new 2 k other WEIGHTS 1 2 | ZDIFF 2 k other | ZDIFFSTORE new 2 few k
		ZRANGESTORE new k 0 -1; ZREMRANGEBYRANK new 1 -1; DEL new | COPY k new; DEL new | MEMORY USAGE k`},
	{"lex", 1, elements, fillLexical, `
		ZLEXCOUNT k [$e + | ZRANGEBYLEX k [$e + LIMIT 0 5 | ZREVRANGEBYLEX k [$e - LIMIT 0 5 | ZRANGE k - + BYLEX LIMIT $half 5
		ZRANK k $e | ZREMRANGEBYLEX k [$e [$e; ZADD k 0 $e`},
	{"stream", 1, elements, fillStream, `
		DUMP k | RESTORE new 0 $dump; DEL new
		XLEN k | XRANGE k $id + COUNT 5 | XREVRANGE k $id - COUNT 5 | XRANGE k - + | XREAD COUNT 5 STREAMS k $i
		XPENDING k g | XPENDING k g $id + 5 | XPENDING k g $id + 5 c | XPENDING k g IDLE 999999999 - + 5
		XREADGROUP GROUP g c COUNT 5 STREAMS k $i | XCLAIM k g c 0 $id | XAUTOCLAIM k g c 0 $id COUNT 5
		XAUTOCLAIM k g c 999999999 $id | XACK k g $id; XCLAIM k g c 0 $id FORCE JUSTID
		XINFO STREAM k | XINFO STREAM k FULL | XINFO GROUPS k | XINFO CONSUMERS k g | MEMORY USAGE k
		XGROUP CREATE k new 0; XGROUP DESTROY k new | XGROUP CREATECONSUMER k g new; XGROUP DELCONSUMER k g new
		XGROUP CREATE k new 0; XREADGROUP GROUP new c STREAMS k >; XGROUP DELCONSUMER k new c; XGROUP DESTROY k new
		XGROUP SETID k g $ | XSETID k $next | COPY k new; DEL new | XADD k $next f v; XDEL k $next
		XADD k $next f v; XREADGROUP GROUP g c STREAMS k >; XACK k g $next; XTRIM k MAXLEN $n
		XADD k $next f v; XDELEX k DELREF IDS 1 $next | XNACK k g FAIL IDS 1 $id; XREADGROUP GROUP g c COUNT 1 CLAIM 999999999 STREAMS k >
		XADD k $next f v; XREADGROUP GROUP g c STREAMS k >; XACKDEL k g ACKED IDS 1 $next | XCFGSET k IDMP-MAXSIZE 100
		XADD new IDMP p $next MAXLEN 10 * f v | XADD new IDMPAUTO p MAXLEN 10 * f $next
		XADD k MAXLEN ~ $n * f v | XADD k * f v; XTRIM k MINID 1`},
	{"hyperloglog", 1, elements, fillHyperLogLogs, `
		PFADD k $e | PFCOUNT k | PFCOUNT k other | PFMERGE new k other; DEL new | PFMERGE new k; PFCOUNT new | PFADD new $elements; DEL new`},
	{"geo", 1, elements, fillPositions, `
		GEOADD k 10.5 20.5 x; ZREM k x | GEOPOS k $e $m | GEOHASH k $e $m | GEODIST k $e $m km
		GEOSEARCH k FROMMEMBER $e BYRADIUS 5 km ASC WITHDIST WITHCOORD | GEOSEARCH k FROMLONLAT 11 21 BYBOX 50 50 km COUNT 5
		GEORADIUS k 11 21 500 km | GEORADIUS_RO k 11 21 500 km DESC | GEORADIUSBYMEMBER k $e 20 km COUNT 5 ANY
		GEORADIUSBYMEMBER_RO k $e 100 m | GEOSEARCHSTORE new k FROMLONLAT 11 21 BYRADIUS 50 km STOREDIST`},
	{"keys", 1, elements, fillKeys, `
		GET $e | SET $e v | EXISTS $e | TOUCH $e | TYPE $e | DEL $e; SET $e v | RENAMENX $e new; RENAME new $e
		EXPIRE $e 9999; PERSIST $e | PEXPIRE $e 9999999 | EXPIREAT $e 9999999999 | PEXPIREAT $e 9999999999999 GT
		TTL $e | PTTL $e | EXPIRETIME $e | PEXPIRETIME $e |` + wholeDatabase},
	{"many arguments", 1, batches, fillEachKind, `
		MGET $elements | MSET $fields | EXISTS $elements | DEL $elements; MSET $fields
		HMGET hash $elements | HSET hash $fields | HDEL hash $elements; HSET hash $fields | HSET new $fields; DEL new
		SMISMEMBER set $elements | SREM set $elements; SADD set $elements | SADD new $elements; DEL new
		ZMSCORE zset $elements | ZREM zset $elements; ZADD zset $scored | ZADD new $scored; DEL new | ZADD new $scored; ZPOPMIN new 1000
		RPUSH list $elements; LPOP list 1000 | XADD new * $fields; DEL new`},
	{"long members", 1, crowds, fillLongMembers, `
		LINDEX list $i | LSET list $i $long | LPOS list $long | RPUSH list $long; LPOP list | LRANGE list 0 9
		LINSERT list BEFORE $long x; LREM list 1 x | HGET hash $long | HDEL hash $long; HSET hash $long 1 | HGET values $e
		HSET values $e $long | HRANDFIELD values 5 WITHVALUES | SISMEMBER set $long | SREM set $long; SADD set $long | SSCAN set 0
		ZSCORE zset $long | ZREM zset $long; ZADD zset $i $long | ZINCRBY zset 2.5 $long; ZINCRBY zset -2.5 $long | ZRANGE zset 0 9
		ZADD zset -1 x$long; ZPOPMIN zset | XRANGE stream $id + COUNT 5 | XADD stream MAXLEN $n * f $long`},
	{"groups", 1, crowds, fillGroups, `
		XREADGROUP GROUP g $e STREAMS k 0 | XCLAIM k g $e 0 $id
		XPENDING k g | XPENDING k g - + 5 $e | XINFO GROUPS k | XINFO CONSUMERS k g | XINFO STREAM k | XINFO STREAM k FULL
		XGROUP CREATECONSUMER k g new; XINFO CONSUMERS k g; XGROUP DELCONSUMER k g new | XGROUP CREATE k new 0; XGROUP DESTROY k new
		XGROUP SETID k $e 0 | MEMORY USAGE k | COPY k new; DEL new
		XADD k $next f v; XREADGROUP GROUP g $e STREAMS k >; XACK k g $next | XADD k MAXLEN $n * f v`},
	{"scattered", 1, elements[2:], fillStream, `XACK k g $id | XDEL k $id | XACK k g $ids | XDEL k $ids | XACK k g $run | XDEL k $run`},
	{"keys on database 0", 0, elements, fillKeys, wholeDatabase},
	{"connection", 0, oneSize, func(*driver) {}, `
		PING | TIME | SELECT 0 | AUTH default any | HELLO 2 | RESET | MULTI; EXEC | MULTI; DISCARD | WATCH k; UNWATCH
		CLIENT ID | CLIENT SETNAME me | CLIENT GETNAME | CLIENT SETINFO LIB-NAME bench | CLIENT INFO | CLIENT REPLY ON
		PUBSUB CHANNELS | PUBSUB NUMPAT | PUBSUB NUMSUB news | PUBSUB SHARDCHANNELS | PUBSUB SHARDNUMSUB news
		COMMAND | COMMAND COUNT | COMMAND DOCS get | COMMAND INFO get | COMMAND LIST
		COMMAND GETKEYS get k | COMMAND GETKEYSANDFLAGS get k
		CLIENT HELP | COMMAND HELP | CONFIG HELP | MEMORY HELP | OBJECT HELP | PUBSUB HELP | SCRIPT HELP | SLOWLOG HELP
		CLIENT GETREDIR | CLIENT TRACKINGINFO | ACL WHOAMI | ACL HELP | ACL CAT | ACL GENPASS
		XGROUP HELP | XINFO HELP | FUNCTION HELP | LATENCY HELP | MODULE HELP | MODULE LIST | LOLWUT VERSION 1`},
	{oneByOne, 0, oneSize, func(*driver) {}, `
		QUIT | ROLE | WAIT 0 0 | WAITAOF 0 0 0 | CLIENT LIST | CLIENT KILL ID 999999999 | CLIENT UNBLOCK 999999999
		SUBSCRIBE news; UNSUBSCRIBE news | PSUBSCRIBE n*; PUNSUBSCRIBE n* | SSUBSCRIBE news; SUNSUBSCRIBE news
		SCRIPT LOAD $script | SCRIPT EXISTS $sha | SCRIPT FLUSH | SCRIPT KILL
		FUNCTION LOAD REPLACE $library; FUNCTION DELETE bench | FUNCTION FLUSH | FUNCTION RESTORE $functions
		LATENCY LATEST | LATENCY HISTORY command | LATENCY GRAPH command | LATENCY HISTOGRAM set | LATENCY DOCTOR | LATENCY RESET
		MEMORY STATS | MEMORY DOCTOR | MEMORY MALLOC-STATS | MEMORY PURGE | LASTSAVE
		FUNCTION LIST | FUNCTION DUMP | FUNCTION STATS | FUNCTION KILL
		ACL SETUSER bench on; ACL DELUSER bench | ACL GETUSER default | ACL LIST | ACL USERS | ACL LOG | ACL DRYRUN default get k
		CLIENT TRACKING ON OPTIN; CLIENT CACHING YES; CLIENT TRACKING OFF | CLIENT PAUSE 1000 WRITE; CLIENT UNPAUSE
		CONFIG SET latency-monitor-threshold 0
		INFO | INFO server | CONFIG GET maxmemory | CONFIG RESETSTAT | SLOWLOG RESET | SLOWLOG GET | SLOWLOG LEN`},
}

const wholeDatabase = `DBSIZE | RANDOMKEY | KEYS * | KEYS *77777 | SCAN 0 | SCAN 0 MATCH *7 COUNT 1000 | SCAN 0 TYPE list`

func fillStrings(d *driver) {
	d.do("MSET", "k", d.value, "other", d.value, "zeros", strings.Repeat("\x00", d.size), "short", "vivid velvet")
	d.do("SCRIPT", "LOAD", echoScript)
	d.do("FUNCTION", "LOAD", "REPLACE", echoLibrary)
}

func fillList(d *driver) {
	d.load("RPUSH k", d.size, func(i int) []string { return []string{element(i)} })
}

func fillNumbers(d *driver) {
	for _, command := range []string{"RPUSH list", "SADD k"} {
		d.load(command, d.size, func(i int) []string { return []string{strconv.Itoa(scatter(i, d.size))} })
	}
}

func fillHash(d *driver) {
	d.load("HSET k", d.size, func(i int) []string { return []string{element(i), "1"} })
}

// fillOverlapping makes k, another that shares half of it, and a short one.
func fillOverlapping(d *driver, command string, words func(i int) []string) {
	d.load(command+" k", d.size, words)
	d.load(command+" other", d.size, func(i int) []string { return words(i + d.size/2) })
	d.load(command+" few", 10, func(i int) []string { return words(2 * i) })
}

func fillSets(d *driver) {
	fillOverlapping(d, "SADD", func(i int) []string { return []string{element(i)} })
}

func fillSortedSets(d *driver) {
	fillOverlapping(d, "ZADD", func(i int) []string { return []string{strconv.Itoa(i), element(i)} })
}

func fillHyperLogLogs(d *driver) {
	fillOverlapping(d, "PFADD", func(i int) []string { return []string{element(i)} })
}

// fillPositions spreads the members over two degrees in each direction.
func fillPositions(d *driver) {
	format := func(origin, index int) string {
		return strconv.FormatFloat(float64(origin)+2*float64(index)/float64(d.size), 'f', 6, 64)
	}
	d.load("GEOADD k", d.size, func(i int) []string { return []string{format(10, i), format(20, scatter(i, d.size)), element(i)} })
}

func fillLexical(d *driver) {
	d.load("ZADD k", d.size, func(i int) []string { return []string{"0", element(i)} })
}

// fillStream leaves every entry pending.
func fillStream(d *driver) {
	d.fill(d.size, func(i int) []string { return []string{"XADD", "k", strconv.Itoa(i + 1), "f", "v"} })
	d.do("XGROUP", "CREATE", "k", "g", "0")
	d.fill(d.size/1000+1, func(int) []string { return strings.Fields("XREADGROUP GROUP g c COUNT 1000 STREAMS k >") })
}

func fillEachKind(d *driver) {
	fillKeys(d)
	d.load("HSET hash", d.size, func(i int) []string { return []string{element(i), "1"} })
	d.load("ZADD zset", d.size, func(i int) []string { return []string{strconv.Itoa(i), element(i)} })
	for _, command := range []string{"SADD set", "RPUSH list"} {
		d.load(command, d.size, func(i int) []string { return []string{element(i)} })
	}
}

func fillLongMembers(d *driver) {
	d.load("RPUSH list", d.size, func(i int) []string { return []string{longElement(i)} })
	d.load("SADD set", d.size, func(i int) []string { return []string{longElement(i)} })
	d.load("HSET hash", d.size, func(i int) []string { return []string{longElement(i), "1"} })
	d.load("HSET values", d.size, func(i int) []string { return []string{element(i), longElement(i)} })
	d.load("ZADD zset", d.size, func(i int) []string { return []string{strconv.Itoa(i), longElement(i)} })
	d.fill(d.size, func(i int) []string { return []string{"XADD", "stream", strconv.Itoa(i + 1), "f", longElement(i)} })
}

// fillGroups makes a group for each element, and a group g in which each is a consumer with one entry pending.
func fillGroups(d *driver) {
	d.fill(d.size, func(i int) []string { return []string{"XADD", "k", strconv.Itoa(i + 1), "f", "v"} })
	d.do("XGROUP", "CREATE", "k", "g", "0")
	d.fill(d.size, func(i int) []string { return []string{"XGROUP", "CREATE", "k", element(i), "0"} })
	d.fill(d.size, func(i int) []string {
		return strings.Fields("XREADGROUP GROUP g " + element(i) + " COUNT 1 STREAMS k >")
	})
}

func fillKeys(d *driver) {
	d.load("MSET", d.size, func(i int) []string { return []string{element(i), "v"} })
}
