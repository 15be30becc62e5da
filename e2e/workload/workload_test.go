package workload

import (
	"testing"

	"github.com/anishathalye/porcupine"

	"sluice/e2e/harness"
)

func TestExactlyOnceNoticesFaults(t *testing.T) {
	if err := exactlyOnce([]int{2, 3, 1}, 3); err != nil {
		t.Error(err)
	}
	for name, got := range map[string][]int{"lost": {1, 3}, "doubled": {1, 2, 2}, "invented": {1, 2, 4}} {
		if exactlyOnce(got, 3) == nil {
			t.Errorf("a %s job went unnoticed", name)
		}
	}
}

func TestQueueModelNoticesFaults(t *testing.T) {
	popped := func(job string) harness.Reply { return harness.Reply{Elems: []harness.Reply{{Text: "q"}, {Text: job}}} }
	timedOut := harness.Reply{Nil: true}
	for name, test := range map[string]struct {
		pops []harness.Reply
		want bool
	}{
		"sound":        {[]harness.Reply{popped("a"), popped("b"), timedOut}, true},
		"out of order": {[]harness.Reply{popped("b"), popped("a")}, false},
		"doubled":      {[]harness.Reply{popped("a"), popped("a")}, false},
		"lost":         {[]harness.Reply{popped("a"), timedOut}, false},
	} {
		history := []porcupine.Operation{
			{Input: []string{"RPUSH", "q", "a"}, Output: harness.Reply{Text: "1"}, Call: 0, Return: 1},
			{Input: []string{"RPUSH", "q", "b"}, Output: harness.Reply{Text: "2"}, Call: 2, Return: 3},
		}
		for _, pop := range test.pops {
			at := int64(2 * len(history))
			history = append(history, porcupine.Operation{Input: []string{"BLPOP", "q", "1"}, Output: pop, Call: at, Return: at + 1})
		}
		if got := porcupine.CheckOperations(queueModel, history); got != test.want {
			t.Errorf("%s: linearizable is %v:\n%s", name, got, firstTrouble(history))
		}
	}
}
