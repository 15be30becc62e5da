package command

import (
	"errors"
	"fmt"
	"slices"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errNotAPop resp.Error = "ERR not the reply to a blocking pop"

// Requeue undoes a blocking pop, given its source, its key's expiry, its elements' arrival and its
// encoded reply. Elements return to the end they came from, in their former order,
// and a member that was added again keeps its new score. If the key has changed
// type they go to another key of its slot. It returns the keys of the pop and of the requeue.
func Requeue(c *Context, source link.Source, expires int64, arrival value.Arrival, reply []byte) (key, used []byte, err error) {
	words, ok := flatten(reply)
	if !ok || len(words) < 2 {
		return nil, nil, errNotAPop
	}
	key, taken := words[0], words[1:]
	for used = key; ; used = nameSubstitute(used, c.Slot.ID) {
		switch source {
		case link.SourceLeft:
			err = requeueElements(c, used, expires, arrival, list.Left, taken)
		case link.SourceRight:
			err = requeueElements(c, used, expires, arrival, list.Right, taken)
		case link.SourceSorted:
			err = requeueMembers(c, used, expires, arrival, taken)
		default:
			err = errNotAPop
		}
		if !errors.Is(err, ErrWrongType) {
			return key, used, err
		}
		expires = 0 // an operator has to find it
	}
}

// nameSubstitute returns a longer name in the same slot. The journal's replay depends on the choice.
func nameSubstitute(key []byte, id slot.ID) []byte {
	const suffix = ":requeued"
	name := slices.Concat(key, []byte(suffix))
	if id.Database() != 0 || slot.ForKey(name) == id {
		return name
	}
	name = fmt.Appendf(nil, "{%s}%s", key, suffix)
	for tag := 0; slot.ForKey(name) != id; tag++ { // the key is empty or holds a brace
		name = fmt.Appendf(name[:0], "{%d}", tag)
		if slot.ForKey(name) == id {
			name = append(append(name, key...), suffix...)
		}
	}
	return name
}

// flatten returns the strings and doubles of a reply, however they are nested.
func flatten(reply []byte) (words [][]byte, ok bool) {
	for len(reply) > 0 {
		var token resp.Token
		if token, reply, ok = resp.NextToken(reply); !ok {
			return nil, false
		}
		if token.Type == '$' || token.Type == ',' {
			words = append(words, token.Text)
		} else if !token.Aggregate() {
			return nil, false
		}
	}
	return words, true
}

// refill lets fill add to the collection at a key. If there is none, it makes
// one with the given expiry, which may have passed.
func refill[T value.Value](c *Context, key []byte, expires int64, create func() T, fill func(T) bool, class command.EventClasses, event string) error {
	item, found := c.Slot.Edit(key)
	v, err := as[T](item.Value, found)
	if err != nil {
		return err
	}
	if !found {
		v = create()
	}
	if !fill(v) {
		return nil
	}
	if !found {
		c.Slot.SetValue(key, v, expires)
	}
	c.notify(class, event, key)
	c.changed(key)
	return nil
}

func requeueElements(c *Context, key []byte, expires int64, arrival value.Arrival, end list.End, elems [][]byte) error {
	return refill(c, key, expires, list.New, func(l *list.List) bool {
		for _, elem := range slices.Backward(elems) {
			l.Push(end, elem)
		}
		c.setArrivalAtEnd(l, end, len(elems), arrival)
		return true
	}, listEvent, pushEvents[end])
}

func requeueMembers(c *Context, key []byte, expires int64, arrival value.Arrival, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return errNotAPop
	}
	scores := make([]float64, len(pairs)/2)
	for i := range scores {
		var ok bool
		if scores[i], ok = resp.ParseFloat(pairs[2*i+1]); !ok {
			return errNotAPop
		}
	}
	return refill(c, key, expires, zset.New, func(z *zset.Set) bool {
		before := z.Len()
		for i, score := range scores {
			if spot := z.Find(pairs[2*i]); !spot.Found() {
				z.PutWithArrival(spot, pairs[2*i], score, arrival)
			}
		}
		return z.Len() > before
	}, sortedSetEvent, "zadd")
}
