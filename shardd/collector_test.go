package shardd

import (
	"slices"
	"testing"
	"time"
)

func TestMemoryIsReleasedAfterALastingDrop(t *testing.T) {
	for name, test := range map[string]struct {
		mebibytes []int64 // the data's size at each second
		expected  []int   // the seconds at which memory is released
	}{
		"deleted":         {[]int64{200, 0, 0, 0, 0, 0, 0, 0, 0}, []int{2, 6}},
		"a fifth deleted": {[]int64{1000, 800, 800}, []int{2}},
		"filled again":    {[]int64{200, 0, 200, 0, 200}, nil},
		"small drop":      {[]int64{10, 0, 0, 0}, nil},
	} {
		var schedule releaseSchedule
		var actual []int
		for second, size := range test.mebibytes {
			if schedule.isDue(size<<20, time.Unix(int64(second), 0)) {
				actual = append(actual, second)
			}
		}
		if !slices.Equal(actual, test.expected) {
			t.Errorf("%s: released at seconds %v, expected %v", name, actual, test.expected)
		}
	}
}
