package live

import (
	"slices"

	"sluice/router/command"
	"sluice/wire/resp"
)

// rewriteCommand returns an equivalent for a form that only replicas accept, or nil if the command needs none.
func rewriteCommand(cmd *command.Command, args [][]byte) [][]byte {
	switch cmd.Name {
	case "xadd", "xtrim":
		return removeTrimLimit(args)
	case "hpexpireat":
		return moveExpiryCondition(args)
	}
	return nil
}

// removeTrimLimit drops LIMIT. The source has replaced `~` by the exact outcome, and its replicas ignore the limit.
func removeTrimLimit(args [][]byte) [][]byte {
	for i := 2; i+1 < len(args); {
		switch option := args[i]; {
		case resp.Is(option, "limit"):
			return slices.Concat(args[:i], args[i+2:])
		case isAnyOf(option, "maxlen", "minid") && string(args[i+1]) == "=", resp.Is(option, "idmp"):
			i += 3
		case isAnyOf(option, "maxlen", "minid", "idmpauto"):
			i += 2
		case isAnyOf(option, "nomkstream", "keepref", "delref", "acked"):
			i++
		default:
			return nil // the entry's ID
		}
	}
	return nil
}

// moveExpiryCondition turns Redis 8's `HPEXPIREAT key time FIELDS n field... NX` into 7.4's order.
func moveExpiryCondition(args [][]byte) [][]byte {
	const fieldsIndex = 3
	count, ok := resp.ParseInt(args[fieldsIndex+1])
	if last := len(args) - 1; ok && resp.Is(args[fieldsIndex], "fields") && count == int64(last-fieldsIndex-2) {
		return slices.Concat(args[:fieldsIndex], args[last:], args[fieldsIndex:last])
	}
	return nil
}

func isAnyOf(arg []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return resp.Is(arg, word) })
}
