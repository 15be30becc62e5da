package admin

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"sluice/wire/link"
)

func TestDifferentKeysGetDifferentPrintableNames(t *testing.T) {
	pieces := []string{`\`, `"`, "x", "ff", "\xff", "ÿ", "\x1b", "\n", "n", "…", "\u202e", "日", "\ufffd", strings.Repeat("k", 255)}
	keyByName := map[string]string{}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			key := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
			name := formatName(link.ShortenName([]byte(key)))
			if other, found := keyByName[name]; found && other != key {
				t.Fatalf("%q and %q are both named %s", key, other, name)
			}
			if keyByName[name] = key; !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("%q is named %q", key, name)
			}
		}
	})
}

func TestScanKeepsTheDeepestOnce(t *testing.T) {
	depths, returnedCount := []int{5, 1, 9, 9, 2, 1, 7, 1, 1, 3}, 0
	list, err := ScanQueues(t.Context(), "1", QueueFilter{Limit: 3}, func(_ context.Context, query *link.QueueQuery) (page link.QueuePage, _ error) {
		if depth := depths[query.Cursor]; depth >= query.MinDepth {
			page.Queues = []link.QueueStats{{Key: []byte(strconv.Itoa(depth)), QueueFigures: link.QueueFigures{Waiting: depth}}}
			returnedCount++
		}
		page.Cursor = (query.Cursor + 1) % uint64(len(depths))
		return page, nil
	})
	isExpected := slices.EqualFunc(list.Queues, []int{9, 7, 5}, func(q Queue, depth int) bool {
		return q.GetDepth() == depth && bytes.Equal(q.Key, []byte(q.Name))
	})
	if err != nil || !isExpected || !list.IsTruncated || returnedCount != 6 {
		t.Errorf("got %+v, %v from %d reports", list, err, returnedCount)
	}
}
