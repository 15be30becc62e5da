package script

import "testing"

func TestCases(t *testing.T) {
	for _, f := range caseFiles(t) {
		t.Run(f.path, func(t *testing.T) {
			r := newFixture(Config{})
			for i, body := range f.scripts {
				r.Slot.Clear()
				if got := r.eval(f.proto, body); got != f.replies[i] {
					t.Errorf("%s\ngot  %.900q\nexpected %.900q", body, got, f.replies[i])
				}
			}
		})
	}
}
