package command

import (
	"encoding/binary"
	"strings"

	"sluice/wire/resp"
)

// Lookup returns the command or subcommand that a request names, and checks its
// number of arguments. Errors are of type wire.Error. If only the number is
// wrong, it returns the command too. args must not be empty.
func Lookup(args [][]byte) (*Command, error) {
	c := index.find(args[0])
	if c == nil {
		return nil, unknownCommand(args)
	}
	if c.Subcommands != nil && len(args) > 1 {
		container := c
		if c = container.subcommand(args[1]); c == nil {
			return nil, unknownSubcommand(container, args[1])
		}
	}
	if !c.takes(len(args)) {
		return c, resp.ArityError(c.Name)
	}
	return c, nil
}

func (c *Command) subcommand(word []byte) *Command {
	for _, sub := range c.Subcommands {
		if resp.Is(word, sub.Name[len(c.Name)+1:]) {
			return sub
		}
	}
	return nil
}

// A nameIndex finds a command by its name in any letter case. Every request pays
// for that twice, so most names are compared as one number, and nothing is copied.
type nameIndex [1 << indexBits]struct {
	prefix  uint64
	command *Command
}

const (
	indexBits    = 11
	prefixLength = 8
)

var index = func() (x nameIndex) {
	for _, c := range commands {
		if c.Parent != nil {
			continue
		}
		prefix, at := hashName([]byte(c.Name))
		for x[at].command != nil {
			at = (at + 1) % uint(len(x))
		}
		x[at].prefix, x[at].command = prefix, c
	}
	return x
}()

func (x *nameIndex) find(name []byte) *Command {
	prefix, at := hashName(name)
	for ; x[at].command != nil; at = (at + 1) % uint(len(x)) {
		c := x[at].command
		if x[at].prefix == prefix && len(c.Name) == len(name) && (len(name) <= prefixLength || resp.Is(name, c.Name)) {
			return c
		}
	}
	return nil
}

// hashName packs the start of a name in lower case, and says where to look for it.
func hashName(name []byte) (prefix uint64, at uint) {
	switch n := min(len(name), prefixLength); {
	case n >= 4: // two words, which may overlap
		prefix = uint64(binary.LittleEndian.Uint32(name))<<32 | uint64(binary.LittleEndian.Uint32(name[n-4:]))
	case n == 3:
		prefix = uint64(binary.LittleEndian.Uint16(name))<<8 | uint64(name[2])
	}
	// Each byte's top bit says whether it is from A to Z. A byte that is not ASCII stays so, and matches nothing.
	const each = 0x0101010101010101
	low := prefix & (each * 0x7f)
	upper := (low + each*(0x80-'A')) &^ (low + each*(0x7f-'Z')) & (each * 0x80)
	prefix |= upper >> 2
	const golden = 0x9e3779b97f4a7c15
	return prefix, uint((prefix + uint64(len(name))) * golden >> (64 - indexBits))
}

func unknownCommand(args [][]byte) error {
	if err := refuse("", args[0]); err != nil {
		return err
	}
	var rest string
	for i := 1; i < len(args) && len(rest) < resp.MaxQuoted; i++ {
		rest += resp.Quote(args[i], resp.MaxQuoted-len(rest)) + " "
	}
	return resp.Error("ERR unknown command " + resp.Quote(args[0], resp.MaxQuoted) + ", with args beginning with: " + rest)
}

func unknownSubcommand(container *Command, word []byte) error {
	if err := refuse(container.Name+" ", word); err != nil {
		return err
	}
	return resp.Error("ERR unknown subcommand " + resp.Quote(word, resp.MaxQuoted) + ". Try " + strings.ToUpper(container.Name) + " HELP.")
}
