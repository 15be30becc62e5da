package record

import (
	"reflect"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add((&Record{Type: Retain, Slot: 17406, Time: 1 << 40, Session: 1 << 62, Number: 7, Body: []byte("body")}).Append(nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		var first, second Record
		if len(input) == 0 {
			return
		}
		if _, err := first.Parse(input); err != nil {
			return
		}
		if rest, err := second.Parse(first.Append(nil)); err != nil || len(rest) > 0 || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}
