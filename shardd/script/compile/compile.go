// Package compile translates Lua 5.1 source to bytecode in one pass and in linear
// time. It accepts what Redis accepts, with the same error messages and line numbers.
//
// Globals and libraries are read-only, so their values become constants.
package compile

import (
	"errors"
	"fmt"
	"strings"

	"sluice/shardd/script/vm"
)

// MaxSourceLength bounds the time and the memory of one compilation.
const MaxSourceLength = 16 << 20

const (
	maxInstructions = 2_000_000 // in a chunk

	// The approximate memory of the parts of a prototype, in bytes.
	instructionBytes = 32
	nameBytes        = 24
	prototypeBytes   = 192

	// The buffer sizes to which Lua truncates a chunk name.
	runtimeNameSize = 60
	syntaxNameSize  = 80
)

// A syntaxError is the panic that ends a compilation.
type syntaxError string

type compiler struct {
	lexer
	*function // the innermost one

	machine          *vm.Machine
	chunk            *vm.Chunk
	depth            int // of nested blocks and expressions
	instructionCount int
}

// Compile compiles source for machine, whose globals must be frozen. chunkName
// has Lua's form: "@file", "=text", or the source itself.
func Compile(machine *vm.Machine, source, chunkName string) (_ *vm.Prototype, err error) {
	chunkName = strings.Clone(vm.TrimAtNUL(chunkName))
	c := &compiler{
		lexer:   lexer{source: source, line: 1, chunkName: formatChunkName(chunkName, syntaxNameSize), strings: map[string]vm.Value{}},
		machine: machine,
		chunk:   &vm.Chunk{Source: chunkName, Name: formatChunkName(chunkName, runtimeNameSize), Size: len(source) + len(chunkName)},
		depth:   machine.GetNesting(),
	}
	defer func() {
		if cause := recover(); cause != nil {
			message, ok := cause.(syntaxError)
			if !ok {
				panic(cause)
			}
			err = errors.New(string(message))
		}
	}()
	if len(source) > MaxSourceLength {
		c.fail(fmt.Sprintf("chunk is larger than %d MiB", MaxSourceLength>>20))
	}
	c.openFunction(0)
	c.prototype.IsVararg = true
	c.advance()
	c.parseStatements()
	c.check(tokenEOF)
	return c.closeFunction(), nil
}

// formatChunkName returns the form of name in error messages, for a C buffer of bufferSize bytes.
func formatChunkName(name string, bufferSize int) string {
	if text, ok := strings.CutPrefix(name, "="); ok {
		return text[:min(len(text), bufferSize-1)]
	}
	if path, ok := strings.CutPrefix(name, "@"); ok {
		if excess := len(path) - (bufferSize - len(" '...' ") - 1); excess > 0 {
			return "..." + path[excess:]
		}
		return path
	}
	prefix := name[:min(len(name), bufferSize-len(` [string "..."] `)-1)]
	if end := strings.IndexAny(prefix, "\r\n"); end >= 0 {
		prefix = prefix[:end]
	}
	if len(prefix) < len(name) {
		prefix += "..."
	}
	return `[string "` + prefix + `"]`
}

func (c *compiler) enterLevel() {
	if c.depth++; c.depth > vm.MaxNesting {
		c.fail("chunk has too many syntax levels")
	}
}

func (c *compiler) leaveLevel() { c.depth-- }

// checkLimit fails if f has more than limit of what noun names.
func (c *compiler) checkLimit(f *function, count, limit int, noun string) {
	switch {
	case count <= limit:
	case f.parent == nil:
		c.fail(fmt.Sprintf("main function has more than %d %s", limit, noun))
	default:
		c.fail(fmt.Sprintf("function at line %d has more than %d %s", f.firstLine, limit, noun))
	}
}

// accept skips the current token if it is of kind.
func (c *compiler) accept(kind tokenKind) bool {
	found := c.token.kind == kind
	if found {
		c.advance()
	}
	return found
}

func (c *compiler) check(kind tokenKind) {
	if c.token.kind != kind {
		c.failAtToken(fmt.Sprintf("'%s' expected", kind))
	}
}

func (c *compiler) expect(kind tokenKind) {
	c.check(kind)
	c.advance()
}

// expectClosing skips the token that closes the opening token on openingLine.
func (c *compiler) expectClosing(closing, opening tokenKind, openingLine int) {
	if c.token.kind != closing && openingLine != c.line {
		c.failAtToken(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", closing, opening, openingLine))
	}
	c.expect(closing)
}

func (c *compiler) expectName() vm.Value {
	c.check(tokenName)
	name := c.token.value
	c.advance()
	return name
}
