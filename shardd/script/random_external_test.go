//go:build external

package script

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// grammar has the expansions of each <symbol>. The first of each ends the recursion.
var grammar = map[string][]string{
	"program": {`local a,b,c,t,o=1,'2',nil,{1,2,x=3},{}
		local function f(...) o[#o+1]=select('#',...) return ... end
		local ok,e=pcall(function(p,...) <stmt> <stmt> <stmt> end,4,5,6)
		for i,v in ipairs(o) do o[i]=type(v)=='function' and v() or v end
		local function show(v) return (type(v)=='table' or type(v)=='function') and type(v) or v~=v and 'nan' or tostring(v) end
		for i,v in ipairs(o) do o[i]=show(v) end
		return {show(e),show(a),show(b),show(c),show(t[1]),show(t.x),o}`},
	"stmt": {
		"<var>=<expr>;", "<var>,<var>=<expr>,<expr>;", "<var>,<var>,<var>=<expr>;", "local <name>=<expr>;", "local <name>,<name>=<expr>;",
		"f(<expr>,<expr>);", "o[#o+1]=<expr> or 0;", "if <expr> then <stmt> elseif <expr> then <stmt> else <stmt> end", "do <stmt> <stmt> end",
		"for <name>=1,2 do <stmt> <stmt> end", "for <name>,<name> in ipairs{7,8} do <stmt> if <expr> then <stmt> break end end",
		"do local n=0 repeat n=n+1 <stmt> <stmt> until n>1 or <expr> end", "o[#o+1]=function() return <name> or 0 end;",
		"pcall(function() <stmt> <stmt> end);", "while <expr> do <stmt> <stmt> break end",
	},
	"op":   {"+", " - ", "*", "/", "%", " .. ", " < ", " <= ", " > ", " >= "},
	"name": {"a", "b", "c", "p"},
	"var":  {"<name>", "<name>", "t.x", "t[1]"},
	"expr": {
		"<var>", "<var>", "<var>", "3", "'4'", "nil", "true", "false", "f(<expr>,<expr>)", "(f(<expr>))", "f()", "not <expr>", "(<expr>)",
		"<expr> and <expr>", "<expr> or <expr>", "<expr> and <expr> or <expr>", "<expr>==<expr>", "(<expr>~=<expr>)", "(<name> or 1)+2",
		"a<3", "(a or 1)..'1'", "({<expr>,y=<expr>,<expr>})[2]", "5%(<name> or 3)",
		"<expr><op><expr>", "(<expr>)<op>(<expr>)", "- <expr>", "0", "#t", "t[<expr>]", "t\n.x", "select(2,...)",
	},
	"table": {`local t=<constructor> <change> <change> <change> <change> <change> <change>
		local o={} for k,v in pairs(t) do o[#o+1]=tostring(k) end
		return {#t,table.concat(o,' '),select(2,pcall(cjson.encode,t)),cmsgpack.pack(t)}`},
	"constructor": {
		"{}", "{<value>,<value>,<value>}", "{[<key>]=<value>,<value>,[<key>]=1,<value>}", "{a=1,bb=2,name=3,unpack({1,nil,3},1,4)}", "KEYS",
		"{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,<value>,<value>,<value>,<value>}", "redis.call('mget',1,2,3,4,5)", "redis.pcall('incr')", "redis.pcall('lpop','k','x')",
		`cjson.decode('{"id":1,"name":2,"data":3,"opts":4,"timestamp":5}')`, "cjson.decode('[1,2,3,4,5]')",
		"cmsgpack.unpack('\\149\\1\\192\\3\\192\\5')", "cmsgpack.unpack('\\147\\192\\192\\3')", "cmsgpack.unpack(cmsgpack.pack{a=1,b=2,cc=3,[2]=1})",
	},
	"change": {
		"t[<key>]=<value>", "t[<key>]=<value> <change>", "<change> <change>", "for i=<index>,<index> do t[i]=<value> end", "for i=<index>,1,-2 do t[i]=<value> end",
		"for i=1,<index> do t[<word>..i]=<value> end", "table.insert(t,<value>)", "table.insert(t,<index>,1)", "table.remove(t)", "table.remove(t,<index>)", "rawset(t,<key>,<value>)",
	},
	"key":     {"<index>", "<index>", "<word>", "<word>..<word>", "-<index>", "<index>+0.5", "<index>*1e9", "true", "false"},
	"index":   {"1", "2", "3", "4", "5", "8", "9", "17", "40", "0"},
	"word":    {"'a'", "'id'", "'name'", "'attemptsMade'", "''", "'\\200\\255'", "('long'):rep(20)"},
	"value":   {"1", "1", "nil"},
	"match":   {"local s,p='<text><text><text><text>','<pattern>' return {{pcall(string.find,s,p)},{pcall(string.gsub,s,p,'{%1}')}}"},
	"text":    {"a", "b", "ab", "(", ")", "1", " ", "", "]", "-", "aa"},
	"pattern": {"<item>", "<item><pattern>", "<item><pattern>", "(<pattern>)<pattern>", "<item><item><pattern>"},
	"item":    {"a", "b", ".", "%a", "%D", "[ab]", "[^a]", "*", "+", "-", "?", "^", "$", "()", "%1", "%b()", "%f[%w]", "[", "]", "%", ".*", "a-"},
	"format":  {"return string.format('%<flag><flag><width><verb>',<number>)"},
	"flag":    {"", "", "-", "+", " ", "#", "0"},
	"width":   {"", "3", "12", ".0", ".3", "9.5", ".17", "."},
	"verb":    {"d", "u", "o", "x", "X", "e", "f", "g", "G", "s"},
	"number":  {"0", "1", "-7", "0.5", "1e-5", "123456.789", "1e15", "-1e21", "2^63", "1/0", "2.5", "1/3"},
	"decode":  {"return cjson.encode({pcall(cjson.decode,[=[<json> ]=])})"},
	"json":    {"1", "[<json>]", "[<json>,<json>]", `{"k":<json>}`, "<json><json>", "-", "0", ".5", "e2", "x", `"s\n"`, `"\u00e9"`, `"`, `\`, "null", "true", " ", ","},
}

var symbol = regexp.MustCompile(`<[a-z]+>`)

func expand(random *rand.Rand, text string, depth int) string {
	return symbol.ReplaceAllStringFunc(text, func(name string) string {
		choices := grammar[name[1:len(name)-1]]
		if depth == 0 {
			return expand(random, choices[0], 0)
		}
		return expand(random, choices[random.IntN(len(choices))], depth-1)
	})
}

func TestExternalRandomScripts(t *testing.T) {
	redis, r, random := startRedis(t), newFixture(Config{}), rand.New(rand.NewPCG(1, 2))
	for i := 0; i < *rounds && !t.Failed(); i++ {
		for _, start := range []string{"<program>", "<table>", "<match>", "<format>", "<decode>"} {
			redis.compare(r, expand(random, start, 6))
		}
	}
}

// fragments are inserted into valid source.
var fragments = strings.Split(`( ) [ ] { } [[ ]] [=[ ]=] [= -- --[[ --[==[ ' " \\ \\256 . .. ... : ; , = == ~ ~= < # - 0x 1e 1e+ 0x1p4 .5 3. 1..2 @ a goto `+
	"and break do else elseif end for function if in local nil not repeat return then until while \n \r \r\n \n\r \f \v \t \x1b \xff", " ")

// TestExternalMutatedSource compares what Redis and the compiler say about damaged scripts, which are not run.
func TestExternalMutatedSource(t *testing.T) {
	redis, r, random := startRedis(t), newFixture(Config{}), rand.New(rand.NewPCG(3, 4))
	var sources []string
	for _, f := range caseFiles(t) {
		sources = append(sources, f.scripts...)
	}
	for i := 0; i < 8**rounds && !t.Failed(); i++ {
		source := sources[random.IntN(len(sources))]
		for range 1 + random.IntN(3) {
			start := random.IntN(len(source) + 1)
			end := min(start+random.IntN(2)*random.IntN(6), len(source))
			source = source[:start] + fragments[random.IntN(len(fragments))] + source[end:]
		}
		redis.compare(r, "return select(2,loadstring('"+escapeBytes(source)+"')) or 'valid'")
	}
}

// escapeBytes returns the contents of a Lua string literal for s.
func escapeBytes(s string) string {
	var escaped []byte
	for _, c := range []byte(s) {
		escaped = fmt.Appendf(escaped, `\%03d`, c)
	}
	return string(escaped)
}
