package main

import (
	"slices"
	"strconv"
	"strings"
)

// A luaWorkload is a script with the number of runs in one measurement.
type luaWorkload struct {
	name     string
	runCount int
	body     string
}

var luaWorkloads = []luaWorkload{
	{"Arithmetic", 10, `local sum = 0
		for i = 1, 300000 do
			if i % 3 == 0 then sum = sum + i * 2 else sum = sum - i / 4 end
		end
		return sum`},
	{"Function calls", 10, `local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
		return fib(24)`},
	{"Arrays", 10, `local t, sum = {}, 0
		for i = 1, 100000 do t[#t + 1] = i end
		for _, v in ipairs(t) do sum = sum + v end
		for i = 1, #t do sum = sum + t[i] end
		return sum`},
	{"Records", 10, `local t, sum = {}, 0
		for i = 1, 20000 do table.insert(t, {id = i, priority = i % 7, name = 'job'}) end
		for _, job in ipairs(t) do sum = sum + job.id * job.priority end
		return sum`},
	{"String keys", 10, `local t, sum = {}, 0
		for i = 1, 20000 do t['job:' .. i] = i end
		for key in pairs(t) do sum = sum + t[key] end
		return sum`},
	{"Sorting", 10, `local t = {}
		for i = 1, 5000 do t[i] = i * 7919 % 10007 end
		table.sort(t, function(a, b) return a > b end)
		return t[1]`},
	{"Strings", 10, `local t = {}
		for i = 1, 10000 do t[i] = string.format('%s:%d', ('queue' .. i):sub(2):upper(), i) end
		return #table.concat(t, ',')`},
	{"Patterns", 10, `local text, count = ('bull:mail:1234 state=waiting '):rep(2000), 0
		for key, value in text:gmatch('(%a+)=(%w+)') do count = count + #value end
		return count + #text:gsub('%d+', '<%0>')`},
	{"cjson", 10, `local job = {id = 12345, name = 'send mail', tags = {'a', 'b', 'c'}, data = {to = 'user@example.com', retry = true, score = 1.5}}
		for i = 1, 2000 do job = cjson.decode(cjson.encode(job)) end
		return job.id`},
	{"Empty script", 30_000, "return 1"},
	{"A job through a queue", 4000, queueScript},
}

// queueScript adds, takes and completes a job in the manner of BullMQ's scripts.
const queueScript = `local rcall, prefix = redis.call, KEYS[1]
	local function getMaxEvents(metaKey) return rcall('HGET', metaKey, 'opts.maxLenEvents') or 10000 end
	local function addEvent(name, id)
		rcall('XADD', prefix .. 'events', 'MAXLEN', '~', getMaxEvents(prefix .. 'meta'), '*', 'event', name, 'jobId', id)
	end
	local function isPaused()
		local meta = rcall('HMGET', prefix .. 'meta', 'paused', 'concurrency')
		return meta[1] or meta[2] and rcall('LLEN', prefix .. 'active') >= tonumber(meta[2])
	end
	local options = cmsgpack.unpack(ARGV[1])
	local id = rcall('INCR', prefix .. 'id') .. ''
	rcall('HSET', prefix .. id, 'name', 'mail', 'data', ARGV[2], 'opts', cjson.encode(options), 'delay', options['delay'] or 0)
	addEvent('added', id)
	if not isPaused() then rcall('LPUSH', prefix .. 'wait', id) end
	id = rcall('RPOPLPUSH', prefix .. 'wait', prefix .. 'active')
	rcall('SET', prefix .. id .. ':lock', 'token', 'PX', 30000)
	rcall('HINCRBY', prefix .. id, 'ats', 1)
	addEvent('active', id)
	local job = rcall('HGETALL', prefix .. id)
	if cjson.decode(rcall('HGET', prefix .. id, 'opts'))['attempts'] > 0 then
		rcall('LREM', prefix .. 'active', -1, id)
		rcall('DEL', prefix .. id, prefix .. id .. ':lock')
		addEvent('completed', id)
	end
	return {job, id}`

// measureScripts compares the CPU time of the processes that run scripts.
func measureScripts(b *bench) {
	stacks := b.running(sluice, baseline, redis)
	for _, workload := range luaWorkloads {
		b.compareOne(stacks, workload.name+": the shard's CPU for each run, µs", func(s *stack) float64 {
			c := b.dial(s)
			return workload.measureCalls(s, c, "EVALSHA", string(c.do("SCRIPT", "LOAD", workload.body)[0]))
		})
	}
	withFunctions := slices.DeleteFunc(slices.Clone(stacks), func(s *stack) bool { return s.name == baseline.name })
	for _, workload := range luaWorkloads[len(luaWorkloads)-2:] { // the short ones, in which the call itself counts
		b.compareOne(withFunctions, workload.name+", by FCALL: the shard's CPU for each run, µs", func(s *stack) float64 {
			c := b.dial(s)
			c.do("FUNCTION", "LOAD", "REPLACE", "#!lua name=workload\nredis.register_function('run', function(KEYS, ARGV) "+workload.body+" end)")
			return workload.measureCalls(s, c, "FCALL", "run")
		})
	}
}

// measureCalls returns the microseconds of CPU time for each call of the script or function with a name.
func (w luaWorkload) measureCalls(s *stack, c *conn, command, name string) float64 {
	const options = "\x83\xa8attempts\x03\xa5delay\x00\xb0removeOnComplete\xc3" // MessagePack
	payload, before := strings.Repeat("x", jobSize), cpuTime(s.backends...)
	c.fill(w.runCount, func(i int) []string {
		return []string{command, name, "1", "{queue" + strconv.Itoa(i%16) + "}:", options, payload}
	})
	return micros(cpuTime(s.backends...)-before) / float64(w.runCount)
}
