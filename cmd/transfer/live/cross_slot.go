package live

import (
	"crypto/rand"
	"strconv"
	"strings"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

// A keyRef names a key of one of Sluice's databases.
type keyRef struct {
	db  int
	key string
}

// copyKey overwrites a key with the value and expiry of another, or deletes it if that is missing.
func (p *pipeline) copyKey(from, to keyRef) error {
	payload, err := p.call(from.db, "DUMP", from.key)
	if err != nil || payload.isNull {
		p.send(to.db, "DEL", to.key)
		return err
	}
	expires, err := p.call(from.db, "PEXPIRETIME", from.key)
	if err == nil {
		_, err = p.call(to.db, "RESTORE", to.key, strconv.FormatInt(max(expires.number, 0), 10), string(payload.text), "ABSTTL", "REPLACE")
	}
	return err
}

func (p *pipeline) moveKey(from, to keyRef) error {
	err := p.copyKey(from, to)
	if err == nil {
		p.send(from.db, "DEL", from.key)
	}
	return err
}

// sendAcrossSlots emulates a command of database 0 whose keys span slots. The source replicates
// a command only if it has succeeded, so conditions such as RENAMENX's are known to hold.
func (p *pipeline) sendAcrossSlots(cmd *command.Command, request [][]byte) error {
	args := toStrings(request)
	switch cmd.Name {
	case "rpoplpush":
		return p.moveElement(args[1], args[2], "RIGHT", "LEFT")
	case "lmove":
		return p.moveElement(args[1], args[2], args[3], args[4])
	case "smove":
		p.send(0, "SREM", args[1], args[3])
		p.send(0, "SADD", args[2], args[3])
	case "msetnx":
		p.send(0, append([]string{"MSET"}, args[1:]...)...)
	case "rename", "renamenx":
		return p.moveKey(keyRef{0, args[1]}, keyRef{0, args[2]})
	case "sort", "georadius", "georadiusbymember":
		keys := cmd.Keys(request, nil)
		return p.storeAcrossSlots(args, keys, keys[len(keys)-1])
	default:
		keys := cmd.Keys(request, nil)
		return p.storeAcrossSlots(args, keys, keys[0])
	}
	return nil
}

func (p *pipeline) moveElement(from, to, fromEnd, toEnd string) error {
	if fromEnd == "" || toEnd == "" {
		return resp.ErrSyntax
	}
	element, err := p.call(0, strings.ToUpper(fromEnd[:1])+"POP", from)
	if err == nil && !element.isNull {
		p.send(0, strings.ToUpper(toEnd[:1])+"PUSH", to, string(element.text))
	}
	return err
}

// storeAcrossSlots runs a command that writes only args[destinationIndex], on temporary copies of its other keys in that slot.
func (p *pipeline) storeAcrossSlots(args []string, keyIndexes []int, destinationIndex int) error {
	destinationSlot := slot.ForKey([]byte(args[destinationIndex]))
	prefix, deletion := findHashTag(destinationSlot)+"sluice-import:"+rand.Text(), []string{"DEL"}
	for _, i := range keyIndexes {
		if slot.ForKey([]byte(args[i])) != destinationSlot {
			temporary := prefix + strconv.Itoa(i)
			if err := p.copyKey(keyRef{0, args[i]}, keyRef{0, temporary}); err != nil {
				return err
			}
			args[i], deletion = temporary, append(deletion, temporary)
		}
	}
	p.send(0, args...)
	p.send(0, deletion...)
	return nil
}

func findHashTag(id slot.ID) string {
	var digits [20]byte
	for n := int64(0); ; n++ {
		if tag := strconv.AppendInt(digits[:0], n, 10); slot.ForKey(tag) == id {
			return "{" + string(tag) + "}"
		}
	}
}

func toStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}
