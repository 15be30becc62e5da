package record

import "testing"

func makeHistory(t *testing.T, terms ...uint64) (h History) {
	t.Helper()
	for i, term := range terms {
		if err := h.Advance(Position{term, uint64(i + 1)}); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

func TestHistoryRejectsGapsAndLowerTerms(t *testing.T) {
	h := makeHistory(t, 1, 2, 2)
	for _, at := range []Position{{2, 3}, {2, 5}, {1, 4}} {
		if h.Advance(at) == nil {
			t.Errorf("%v was accepted after %v", at, Position{2, 3})
		}
	}
}

func TestHistoryKnowsItsPrefixes(t *testing.T) {
	original := makeHistory(t, 0, 0, 2, 2, 5)
	var h History
	if err := h.Decode(original.Encode()); err != nil {
		t.Fatal(err)
	}
	for end, expected := range map[Position]bool{
		{0, 0}: true, {2, 3}: true, {2, 4}: true, {5, 5}: true,
		{0, 2}: false, {1, 3}: false, {2, 5}: false, {3, 5}: false, {5, 4}: false, {5, 6}: false,
	} {
		if actual := h.HasPrefix(end); actual != expected {
			t.Errorf("HasPrefix(%v) is %v, expected %v", end, actual, expected)
		}
	}
}

func TestHistoryForgetsItsOldestTerms(t *testing.T) {
	terms := make([]uint64, maxTermCount+1)
	for i := range terms {
		terms[i] = uint64(i + 1)
	}
	if h := makeHistory(t, terms...); h.HasPrefix(Position{1, 1}) || !h.HasPrefix(Position{2, 2}) {
		t.Errorf("the history starts at %v, expected term 2", h.termStarts[0])
	}
}
