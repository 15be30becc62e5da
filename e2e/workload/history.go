package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/anishathalye/porcupine"

	"sluice/e2e/harness"
)

const (
	clientsPerKey = 4
	popTimeout    = 3 * time.Millisecond
)

// Linearizable records at least the given number of concurrent pushes, pops and
// blocking pops that may time out, and checks with porcupine that one queue per
// key, served one command at a time, explains them. The keys must not exist yet.
func Linearizable(t harness.T, target Target, operations int) {
	t.Helper()
	r := &run{Target: target, t: t}
	defer r.abort()
	histories := make([][]porcupine.Operation, len(Keys)*clientsPerKey)
	start := time.Now()
	for id := range histories {
		c, key := r.dial(), Keys[id/clientsPerKey]
		r.start(func() (err error) {
			histories[id], err = r.record(c, id, key, start)
			return err
		})
	}
	r.drive(operations)
	r.finish()
	for i, key := range Keys {
		history := slices.Concat(histories[i*clientsPerKey : (i+1)*clientsPerKey]...)
		if result := porcupine.CheckOperationsTimeout(queueModel, history, harness.Timeout); result != porcupine.Ok {
			t.Errorf("the %d operations on %s are not linearizable (%s); it goes wrong near:\n%s", len(history), key, result, firstTrouble(history))
		}
	}
}

func (r *run) record(c *harness.Client, id int, key string, start time.Time) (history []porcupine.Operation, err error) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	timeout := strconv.FormatFloat(popTimeout.Seconds(), 'f', -1, 64)
	// Without deadlines one client of each key never blocks, and ends with a push for each of the others.
	var finalPushCount int
	if r.HasOutages {
		if timeout = "0"; id%clientsPerKey == 0 {
			finalPushCount = clientsPerKey
		}
	}
	for n := 0; finalPushCount > 0 || !r.ending.Load(); n++ {
		element := fmt.Sprintf("%d.%d", id, n)
		// Pops outnumber pushes, so that the queue is often empty.
		choices := [][]string{
			{"RPUSH", key, element}, {"RPUSH", key, element}, {"LPUSH", key, element},
			{"BLPOP", key, timeout}, {"BLPOP", key, timeout}, {"BRPOP", key, timeout}, {"LPOP", key}, {"LLEN", key},
		}
		args := choices[random.IntN(len(choices))]
		if finalPushCount > 0 && r.ending.Load() {
			args, finalPushCount = choices[0], finalPushCount-1
		} else if finalPushCount > 0 && args[0][0] == 'B' {
			args = []string{"LPOP", key}
		}
		call := time.Since(start)
		reply, err := do(c, args...)
		if err != nil {
			return nil, err
		}
		end := time.Since(start)
		if reply.Nil && args[0][0] == 'B' && end-call < popTimeout {
			return nil, fmt.Errorf("%q timed out after only %v", args, end-call)
		}
		history = append(history, porcupine.Operation{ClientId: id, Input: args, Output: reply, Call: int64(call), Return: int64(end)})
		r.progress.Add(1)
	}
	return history, nil
}

var queueModel = porcupine.Model{
	Init:  func() any { return []string(nil) },
	Equal: func(a, b any) bool { return slices.Equal(a.([]string), b.([]string)) },
	Step: func(state, input, output any) (bool, any) {
		return step(state.([]string), input.([]string), output.(harness.Reply))
	},
}

// step reports whether a queue gives this reply, and returns what it becomes.
func step(queue, args []string, reply harness.Reply) (bool, []string) {
	switch args[0] {
	case "LLEN":
		return reply.Int() == len(queue), queue
	case "LPUSH":
		return reply.Int() == len(queue)+1, slices.Concat(args[2:], queue)
	case "RPUSH":
		return reply.Int() == len(queue)+1, slices.Concat(queue, args[2:])
	}
	if reply.Nil || len(queue) == 0 {
		return reply.Nil && len(queue) == 0, queue
	}
	if args[0] != "LPOP" {
		reply = element(reply, 1)
	}
	if args[0] == "BRPOP" {
		return reply.Text == queue[len(queue)-1], queue[:len(queue)-1]
	}
	return reply.Text == queue[0], queue[1:]
}

// firstTrouble shows the operations around the end of the longest run that can be explained.
func firstTrouble(history []porcupine.Operation) (text string) {
	_, info := porcupine.CheckOperationsVerbose(queueModel, history, harness.Timeout)
	explained := 0
	for _, partial := range info.PartialLinearizations()[0] {
		explained = max(explained, len(partial))
	}
	slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	for _, op := range history[max(0, explained-12):min(len(history), explained+8)] {
		text += fmt.Sprintf("%12v %12v client %d: %v -> %v\n", time.Duration(op.Call), time.Duration(op.Return), op.ClientId, op.Input, op.Output)
	}
	return text
}
