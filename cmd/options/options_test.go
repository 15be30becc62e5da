package options

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestFlagsFirst(t *testing.T) {
	known := []cli.Flag{&cli.StringFlag{Name: "dir"}, &cli.BoolFlag{Name: "json"}}
	for typed, want := range map[string]string{
		"3 --dir d":         "--dir d 3",
		"3 -dir=d 4 --json": "-dir=d --json 3 4",
		"--json 3 --typo":   "--json --typo 3",
		"3 --dir":           "--dir",
		"3 -- --dir":        "-- 3 --dir",
	} {
		if got := strings.Join(flagsFirst(strings.Fields(typed), known), " "); got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for typed, want := range map[string]int64{
		"1048576": 1 << 20, "512mb": 512 << 20, "4 GB": 4 << 30, "1.5GiB": 3 << 29, "2k": 2000,
		"0": 0, "-1": 0, "lots": 0, "1,5gb": 0, "99999999tb": 0,
	} {
		if got, err := parseSize(typed); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %d (%v), want %d", typed, got, err, want)
		}
	}
}

func TestSharesOfMemory(t *testing.T) {
	all, err := AvailableMemory()
	if err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]uint64{"": all / 2, "12.5%": all / 8, "25 %": all / 4, "0%": 0, "101%": 0, "nan%": 0, "%": 0} {
		if got, err := (&Shard{maxMemory: typed}).ParseMaxMemory(); uint64(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %d (%v), want %d", typed, got, err, want)
		}
	}
}

func TestPasswords(t *testing.T) {
	for saved, want := range map[string]string{
		"s3 cret": "s3 cret", "secret\n": "secret", "\ufeffsecret\r\n\r\n": "secret", "\n secret \t\n  \n": "secret",
		"#secret": "#secret", "old\r\n\r\n\ufeffnew \r\n": "old|new",
		"": "", " \n": "", "secret\nmore\nstill more": "", "# a comment\nsecret": "", "s\x00e\x00": "", strings.Repeat("secret", 200): "",
	} {
		values, err := parsePassword(saved, "a file")
		got := strings.Join(values, "|")
		if got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q is %q (%v), want %q", saved, got, err, want)
		}
	}
}
