package service

import (
	"testing"

	"sluice/wire/auth"
)

func TestOnlyLoopbackNeedsNoPassword(t *testing.T) {
	for typed, open := range map[string]bool{
		"127.0.0.1:1": false, "7000": false, "127.0.0.2": false, "::1": false, "[::1]:1": false,
		":1": true, "0.0.0.0": true, "[::]:1": true, "192.0.2.1:1": true,
	} {
		if _, err := FindPort(typed, 7400, nil); (err != nil) != open {
			t.Errorf("%q without a password: %v", typed, err)
		}
		if _, err := FindPort(typed, 7400, auth.NewPassword("secret")); err != nil {
			t.Errorf("%q with a password: %v", typed, err)
		}
	}
}

func TestResolve(t *testing.T) {
	for typed, want := range map[string]string{
		"7000": "127.0.0.1:7000", "10.0.0.1": "10.0.0.1:7403", "[::1]": "[::1]:7403", "[::1]:0": "[::1]:0",
		"": "<nil>", "127.0.0.1:": "<nil>", "127.0.0.1:70000": "<nil>", "redis://127.0.0.1:1": "<nil>",
	} {
		if got, err := Resolve("listen", typed, 7403); got.String() != want {
			t.Errorf("%q is %v (%v), want %s", typed, got, err, want)
		}
	}
}
