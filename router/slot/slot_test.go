package slot

import (
	"encoding/json"
	"testing"
)

func TestKeySlot(t *testing.T) {
	for key, want := range map[string]ID{"": 0, "123456789": 0x31C3, "foo": 12182, "bar": 5061, "{foo}x": 12182, "x{bar}{foo}": 5061} {
		if got := ForKey([]byte(key)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	if ForKey([]byte("{}{foo}")) == ForKey([]byte("foo")) {
		t.Error("an empty first tag must make the whole key count")
	}
}

func TestSlotSetAsJSON(t *testing.T) {
	const text = "[[0,63],[65,65],[16383,17406]]"
	var set Set
	if err := json.Unmarshal([]byte(text), &set); err != nil || set.Len() != 64+1+1024 {
		t.Fatalf("%d slots: %v", set.Len(), err)
	}
	if got, _ := json.Marshal(set); string(got) != text {
		t.Errorf("got %s", got)
	}
	if json.Unmarshal([]byte("[[0,17407]]"), &set) == nil {
		t.Error("a slot past the last was accepted")
	}
}
