package command

import (
	"math"
	"slices"

	"sluice/shardd/store/set"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"zunion":      combiner{name: "zunion", weighs: true, combine: uniteScored}.reply,
		"zunionstore": combiner{name: "zunionstore", weighs: true, combine: uniteScored}.store,
		"zinter":      combiner{name: "zinter", weighs: true, combine: intersectScored}.reply,
		"zinterstore": combiner{name: "zinterstore", weighs: true, combine: intersectScored}.store,
		"zdiff":       combiner{name: "zdiff", combine: subtractScored}.reply,
		"zdiffstore":  combiner{name: "zdiffstore", combine: subtractScored}.store,
		"zintercard":  zintercard,
	})
}

// An operand is a sorted set, a set whose scores are all 1, or nil for a missing key.
type operand struct {
	value     value.Value
	weight    float64
	backwards bool // it is walked from the highest score down
}

func (o operand) len() int {
	if o.value == nil {
		return 0
	}
	return o.value.Len()
}

func (o operand) score(member []byte) (score float64, found bool) {
	switch v := o.value.(type) {
	case *zset.Set:
		return v.Score(member)
	case *set.Set:
		return 1, v.Has(member)
	}
	return 0, false
}

func (o operand) all(yield func([]byte, float64) bool) {
	switch v := o.value.(type) {
	case *zset.Set:
		v.Range(0, v.Len(), o.backwards)(yield)
	case *set.Set:
		v.All()(func(member []byte) bool { return yield(member, 1) })
	}
}

// readOperands reads `numkeys key ...`, and returns the arguments that follow.
func readOperands(c *Context, name string, args [][]byte) (operands []operand, rest [][]byte, err error) {
	switch n, err := parseInt(args[0]); {
	case err != nil:
		return nil, nil, err
	case n < 1:
		return nil, nil, resp.Error("ERR at least 1 input key is needed for '" + name + "' command")
	case n >= int64(len(args)):
		return nil, nil, resp.ErrSyntax
	default:
		operands, rest = make([]operand, n), args[1+n:]
	}
	for i := range operands {
		item, found := c.find(args[1+i])
		if found && item.Kind != value.SortedSet && item.Kind != value.Set {
			return nil, nil, ErrWrongType
		}
		operands[i] = operand{value: item.Value, weight: 1}
	}
	return operands, rest, nil
}

// sortOperands also settles the order in which scores are added up, as in Redis.
func sortOperands(operands []operand) {
	slices.SortStableFunc(operands, func(a, b operand) int { return a.len() - b.len() })
}

// An aggregate makes one score of a member's two.
type aggregate func(sofar, next float64) float64

func parseAggregate(word []byte) (aggregate, error) {
	switch {
	case resp.Is(word, "sum"):
		return sumScores, nil
	case resp.Is(word, "min"):
		return func(sofar, next float64) float64 { return pickScore(next < sofar, next, sofar) }, nil
	case resp.Is(word, "max"):
		return func(sofar, next float64) float64 { return pickScore(next > sofar, next, sofar) }, nil
	}
	return nil, resp.ErrSyntax
}

func sumScores(sofar, next float64) float64 { return zeroIfNaN(sofar + next) }
func zeroIfNaN(score float64) float64       { return pickScore(math.IsNaN(score), 0, score) }

// pickScore stands in for min and max, which treat -0 and NaN otherwise than Redis does.
func pickScore(first bool, a, b float64) float64 {
	if first {
		return a
	}
	return b
}

// A combiner is one of ZUNION, ZINTER and ZDIFF, or its STORE form.
type combiner struct {
	name    string
	weighs  bool // it takes WEIGHTS and AGGREGATE
	combine func(result *zset.Set, operands []operand, merge aggregate)
}

func (m combiner) reply(c *Context) error {
	result, withScores, err := m.run(c, c.Args[1:], true)
	if err == nil {
		writeRanks(c, result, 0, result.Len(), false, c.scoresIf(withScores))
		result.Release()
	}
	return err
}

func (m combiner) store(c *Context) error {
	result, _, err := m.run(c, c.Args[2:], false)
	if err == nil {
		result.Narrow()
		err = c.storeResult(c.Args[1], result, sortedSetEvent, m.name)
	}
	return err
}

func (m combiner) run(c *Context, args [][]byte, replies bool) (result *zset.Set, withScores bool, err error) {
	operands, args, err := readOperands(c, m.name, args)
	merge := aggregate(sumScores)
	for ; err == nil && len(args) > 0; args = args[1:] {
		switch {
		case m.weighs && resp.Is(args[0], "weights") && len(args) > len(operands):
			err = parseWeights(operands, args[1:])
			args = args[len(operands):]
		case m.weighs && resp.Is(args[0], "aggregate") && len(args) > 1:
			merge, err = parseAggregate(args[1])
			args = args[1:]
		case replies && resp.Is(args[0], "withscores"):
			withScores = true
		default:
			err = resp.ErrSyntax
		}
	}
	if err != nil {
		return nil, false, err
	}
	result = zset.New()
	result.Widen()
	m.combine(result, operands, merge)
	return result, withScores, nil
}

func parseWeights(operands []operand, args [][]byte) error {
	for i := range operands {
		var ok bool
		if operands[i].weight, ok = resp.ParseFloat(args[i]); !ok {
			return resp.Error("ERR weight value is not a float")
		}
	}
	return nil
}

func uniteScored(result *zset.Set, operands []operand, merge aggregate) {
	sortOperands(operands)
	for _, o := range operands {
		for member, score := range o.all {
			spot, score := result.Find(member), zeroIfNaN(score*o.weight)
			if spot.Found() {
				if score = merge(spot.Score(), score); math.Float64bits(score) == math.Float64bits(spot.Score()) {
					continue
				}
			}
			result.Put(spot, member, score)
		}
	}
}

func intersectScored(result *zset.Set, operands []operand, merge aggregate) {
	walkCommon(operands, merge, func(member []byte, score float64) bool {
		result.Add(member, score)
		return true
	})
}

// walkCommon yields the members that all operands have.
func walkCommon(operands []operand, merge aggregate, yield func([]byte, float64) bool) {
	sortOperands(operands)
	first := operands[0]
	first.all(func(member []byte, own float64) bool {
		score := zeroIfNaN(own * first.weight)
		for _, o := range operands[1:] {
			next, found := own, true
			if o.value != first.value {
				next, found = o.score(member)
			}
			if !found {
				return true
			}
			score = merge(score, next*o.weight)
		}
		return yield(member, score)
	})
}

// subtractScored looks the first operand's members up in the others, but for
// those that are smaller, whose members it takes out afterwards.
func subtractScored(result *zset.Set, operands []operand, _ aggregate) {
	first, others := operands[0], operands[1:]
	if slices.ContainsFunc(others, func(o operand) bool { return o.value == first.value }) {
		return
	}
	sortOperands(others)
	smaller, _ := slices.BinarySearchFunc(others, first.len()/2, func(o operand, n int) int { return o.len() - n })
	for member, score := range first.all {
		if !slices.ContainsFunc(others[smaller:], func(o operand) bool { _, found := o.score(member); return found }) {
			result.Add(member, score)
		}
	}
	for _, o := range others[:smaller] {
		for member := range o.all {
			result.Remove(member)
		}
	}
}

func zintercard(c *Context) error {
	operands, args, err := readOperands(c, "zintercard", c.Args[1:])
	var limit, count int64
	for ; err == nil && len(args) > 0; args = args[2:] {
		if len(args) < 2 || !resp.Is(args[0], "limit") {
			return resp.ErrSyntax
		}
		limit, err = parseAtLeast(args[1], 0, errNegativeLimit)
	}
	if err != nil {
		return err
	}
	for i := range operands {
		operands[i].backwards = true // a LIMIT is then reached as early as in Redis
	}
	walkCommon(operands, sumScores, func([]byte, float64) bool {
		count++
		return count != limit
	})
	c.Int(count)
	return nil
}
