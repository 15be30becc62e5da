//go:build external

package differential

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const (
	libraryHeader = "#!lua name=l\n"
	registration  = "redis.register_function('f', function() return 1 end)"
)

var libraryHeaders = []string{
	"x", "#!lua name=l", "#!lua\n", "#!lua \"a\n", "#!js name=a\n", "#!js\n", "#! name=a\n", "#!LUA NAME=a\n", "#!lua name=a name=b\n",
	"#!lua foo=a\n", "#!lua name\n", "#!lua name=\n", "#!js name=a-b\n", "#!lua name=a\x00b\n", "#!lua name=a\r\n", "#!lua  \"name=A_1\"  \n",
}

// topLevelCode has one library on each line, after its header.
const topLevelCode = `return 1
x x
error('a')
x = 1
local x = string
local x = nil + 1
redis.call('PING')
redis.x = 1
redis.log()
local x = redis[{}]
local function format() return string.format('x') end format()
redis.register_function(('a'):rep(2) .. redis.LOG_WARNING, function() end)
local function add(name) redis.register_function(name, function() end) end add('f')
for i = 1, 2 do redis.register_function('f', function() end) end`

// registrationArguments are those of redis.register_function, one list on each line.
const registrationArguments = `
1, 2, 3
'f'
{}
1, function() end
{}, function() end
'f', 1
'a-b', function() end
'', function() end
'f', redis.log
{function_name = 'f'}
{callback = function() end}
{function_name = {}}
{function_name = 'f', callback = 1}
{1}
{[true] = 1}
{description = {}}
{flags = 1}
{flags = {1}}
{flags = {'x'}}
{FUNCTION_NAME = 'f', Callback = function() end, flags = {'NO-WRITES', x = 1}, description = 5}
{function_name = 'f', callback = function() end, description = '', flags = {'allow-cross-slot-keys', 'no-cluster', 'allow-stale', 'allow-oom'}}`

// functionBodies are called twice each, and have the upvalues state, count and loader.
const functionBodies = `return {keys, args, extra}
error('x')
error({err = 'CODE text'})
error()
return KEYS
x = 1
rawset(_G, 'x', 1)
return redis.call('INCR', keys[1])
return redis.call('LPOP', keys[1], 'x')
return redis.call('FCALL', 'f', 0)
return redis.call('FUNCTION', 'LIST')
return redis.error_reply('a b')
redis.setresp(3) return {redis.call('HGETALL', 'missing'), true, {double = 1.5}}
local names = {} for name in pairs(redis) do names[#names + 1] = name end table.sort(names) return names
local names = {} for name in pairs(_G) do names[#names + 1] = name end table.sort(names) return names
return loadstring('return {type(redis.call), type(redis.debug)}')()
return loader.call('PING')
return loader.register_function('g', function() end)
count = count + 1 return count
state[#state + 1] = {keys, args[1] .. #state} return state
state[1] = (state[1] or '') .. args[1] error(state[1])`

const functionCommands = `FUNCTION LIST x; FUNCTION LIST WITHCODE withcode; FUNCTION LIST LIBRARYNAME; FUNCTION LIST LIBRARYNAME a LIBRARYNAME b;
	FUNCTION LIST LIBRARYNAME [K-M]* WITHCODE; FUNCTION LIST LIBRARYNAME x; FUNCTION STATS; FUNCTION KILL; FUNCTION DELETE L; FUNCTION FLUSH x;
	FUNCTION FLUSH a b; FUNCTION RESTORE x; FUNCTION RESTORE x y; FUNCTION RESTORE x y z; FUNCTION LOAD x y; FUNCTION NOSUCH; FUNCTION;
	FCALL F 0; FCALL g x; FCALL f x; FCALL f 1; FCALL f -1; FCALL_RO f 0; FCALL f; FUNCTION DELETE l; FUNCTION DUMP; FUNCTION FLUSH ASYNC`

func listFunctionCommands() (commands [][]string) {
	load := func(code string) {
		commands = append(commands, []string{"FUNCTION", "LOAD", code}, []string{"FUNCTION", "LIST", "WITHCODE"}, []string{"FUNCTION", "FLUSH"})
	}
	for _, header := range libraryHeaders {
		load(header + registration)
	}
	for code := range strings.SplitSeq(topLevelCode, "\n") {
		load(libraryHeader + code)
	}
	for arguments := range strings.SplitSeq(registrationArguments, "\n") {
		load(libraryHeader + "redis.register_function(" + arguments + ")")
	}
	call := []string{"FCALL", "f", "1", "key", "first", "second"}
	for body := range strings.SplitSeq(functionBodies, "\n") {
		code := libraryHeader + "local state, count, loader = {}, 0, redis redis.register_function('f', function(keys, args, extra) " + body + " end)"
		commands = append(commands, []string{"FUNCTION", "LOAD", "REPLACE", code}, call, call)
	}
	reload := commands[len(commands)-3] // of the same code, which resets its variables
	commands = append(commands, reload, call, []string{"FUNCTION", "LOAD", libraryHeader + "x x"}, []string{"FUNCTION", "LOAD", "REPLACE", libraryHeader + "x x"}, call,
		[]string{"FUNCTION", "LOAD", "REPLACE", "REPLACE", libraryHeader + registration},
		[]string{"FUNCTION", "LOAD", "#!lua name=L\n" + strings.Replace(registration, "'f'", "'F'", 1)})
	for line := range strings.SplitSeq(functionCommands, ";") {
		commands = append(commands, strings.Fields(line))
	}
	return commands
}

func expectSameReply(t *testing.T, sluice, redis *harness.Client, args ...string) {
	t.Helper()
	if got, expected := sluice.Do(args...).String(), redis.Do(args...).String(); got != expected {
		t.Errorf("%q\nsluice: %s\n redis: %s", args, got, expected)
	}
}

func TestFunctions(t *testing.T) {
	sluice, redis := harness.Up(t).Dial(), harness.Redis(t).Dial()
	expectSameReply(t, sluice, redis, "SELECT", "3")
	for _, proto := range []string{"2", "3"} {
		sluice.Do("HELLO", proto)
		redis.Do("HELLO", proto)
		for _, args := range listFunctionCommands() {
			expectSameReply(t, sluice, redis, args...)
		}
	}

	t.Log("each server restores the other's dump")
	long := "#!lua name=long\n-- " + strings.Repeat("compressible ", 2000) + "\nredis.register_function('g', function() return 2 end)"
	expectSameReply(t, sluice, redis, "FUNCTION", "LOAD", long)
	expectSameReply(t, sluice, redis, "FUNCTION", "LOAD", libraryHeader+registration)
	for _, payload := range []string{sluice.Do("FUNCTION", "DUMP").Text, redis.Do("FUNCTION", "DUMP").Text} {
		for _, existing := range []string{libraryHeader + registration, "#!lua name=other\n" + registration, "#!lua name=other\nredis.register_function('h', redis.log)"} {
			for _, policy := range []string{"APPEND", "REPLACE", "FLUSH"} {
				for _, args := range [][]string{
					{"FUNCTION", "FLUSH"}, {"FUNCTION", "LOAD", existing}, {"FUNCTION", "RESTORE", payload, policy},
					{"FUNCTION", "STATS"}, {"FUNCTION", "LIST", "WITHCODE", "LIBRARYNAME", "long"}, {"FCALL", "g", "0"},
				} {
					expectSameReply(t, sluice, redis, args...)
				}
			}
		}
	}
}
