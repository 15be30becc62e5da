package script

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestCacheEvictsPinnedScriptsLast(t *testing.T) {
	c := NewCache(3, 100)
	for _, step := range []struct {
		body   string
		size   int
		pinned bool
		left   string
	}{
		{"a", 10, true, "a"},
		{"b", 10, false, "ba"},
		{"c", 10, false, "bca"},
		{"d", 10, false, "cda"},
		{"c", 10, true, "dac"},
		{"e", 10, true, "ace"},
		{"f", 10, false, "fce"}, // the newest is needed now
		{"g", 85, true, "eg"},
	} {
		s, before := &Script{Digest: digestOf(step.body), Body: step.body, size: step.size}, c.All()
		c.Add(s, step.pinned)
		evicted := c.Trim(s)
		var left strings.Builder
		for _, s := range c.All() {
			left.WriteString(s.Body)
		}
		if left.String() != step.left || c.Find([]byte(step.body)) != s || c.Get(s.Digest) != s {
			t.Fatalf("after %s the cache has %s, expected %s", step.body, &left, step.left)
		}
		for _, old := range before {
			if !strings.Contains(step.left, old.Body) && !slices.Contains(evicted, old.Digest) {
				t.Fatalf("after %s, %s is gone without a word", step.body, old.Body)
			}
		}
	}
}

func TestEvictionDoesNotCopyTheCache(t *testing.T) {
	const maxCount, addCount = 10_000, 100
	c := NewCache(maxCount, 1<<30)
	var before, after runtime.MemStats
	for i := range maxCount + addCount {
		if i == maxCount {
			runtime.ReadMemStats(&before)
		}
		s := &Script{Digest: digestOf(strconv.Itoa(i)), Body: strconv.Itoa(i)}
		c.Add(s, true)
		c.Trim(s)
	}
	runtime.ReadMemStats(&after)
	if size := (after.TotalAlloc - before.TotalAlloc) / addCount; size > 4*maxCount || c.Len() != maxCount {
		t.Fatalf("each eviction allocated %d bytes, and %d scripts are left", size, c.Len())
	}
}
