package random

import (
	"reflect"
	"testing"
)

func TestEveryCommandOfAFamilyIsDrawn(t *testing.T) {
	for _, family := range Families {
		drawn := map[string]bool{}
		for _, args := range New(1, family, 0).Batch(10_000) {
			if c := Lookup(args); c != nil {
				drawn[c.Name] = true
			}
		}
		for _, c := range Commands(family) {
			if !drawn[c.Name] {
				t.Errorf("family %s never drew %s", family, c.Name)
			}
		}
	}
}

func TestASeedRepeats(t *testing.T) {
	if !reflect.DeepEqual(New(7, "all", 3).Batch(1000), New(7, "all", 3).Batch(1000)) {
		t.Error("one seed gave two sequences")
	}
}
