package command

import (
	"bytes"
	"testing"
	"time"
)

func TestParseTimeout(t *testing.T) {
	const invalid = -1
	for request, expected := range map[string]time.Duration{
		"BLPOP a b 1.5":                            1500 * time.Millisecond,
		"BZPOPMIN a 1e-400":                        1,
		"BLMOVE a b LEFT LEFT 0":                   0,
		"BLMPOP 2 1 a LEFT COUNT 3":                2 * time.Second,
		"XREAD COUNT 9 BLOCK 7 STREAMS a $":        7 * time.Millisecond,
		"XREADGROUP GROUP g c BLOCK 8 STREAMS a >": 8 * time.Millisecond,
		"BLPOP a x":                                invalid,
		"XREAD BLOCK -1 STREAMS a $":               invalid,
	} {
		args := bytes.Fields([]byte(request))
		cmd, _ := Lookup(args)
		if got, err := cmd.ParseTimeout(args, 0); (err != nil) != (expected == invalid) || err == nil && got != expected {
			t.Errorf("%s: got %v, %v; expected %v", request, got, err, expected)
		}
	}
}
