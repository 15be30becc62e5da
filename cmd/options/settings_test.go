package options

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// install works in a directory of its own, whose sluice.env stands for the installed one.
func install(t *testing.T, settings string) {
	t.Chdir(t.TempDir())
	for _, name := range []string{PasswordEnv, credentialsEnv} {
		t.Setenv(name, "")
	}
	if err := os.WriteFile("sluice.env", []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
}

func adopt(t *testing.T, args ...string) (where *Cluster, hint string) {
	t.Helper()
	where = new(Cluster)
	flags := append(where.Flags(), &cli.StringFlag{Name: "settings", Value: "sluice.env"})
	app := cli.App{Flags: flags, Action: func(c *cli.Context) (err error) {
		hint, err = AdoptSettings(c, flags)
		return err
	}}
	if err := app.Run(append([]string{"sluice"}, args...)); err != nil {
		t.Fatal(err)
	}
	return where, hint
}

func TestInstalledSettingsYieldToAnotherCluster(t *testing.T) {
	install(t, "SLUICE_ETCD=installed:2379\n")
	expect := func(want string, args ...string) {
		t.Helper()
		if where, _ := adopt(t, args...); where.endpoints != want {
			t.Errorf("%q found the etcd %q, want %q", args, where.endpoints, want)
		}
	}
	expect("installed:2379")
	expect("", "--dir", "mine")
	expect("mine:2379", "--etcd", "mine:2379")
	if err := os.Mkdir("sluice-data", 0o700); err != nil {
		t.Fatal(err)
	}
	expect("")
}

func TestSettingsThatNameNoCluster(t *testing.T) {
	for settings, want := range map[string]string{
		"":                    " (sluice.env is empty)",
		"\r":                  " (sluice.env is empty)",
		"#SLUICE_DIR=/data\n": " (sluice.env sets neither SLUICE_DIR nor SLUICE_ETCD)",
		"SLUICE_ETCD=a:1\n":   "",
	} {
		install(t, settings)
		if where, hint := adopt(t); hint != want || where.Dir != installedDir {
			t.Errorf("%q gave the directory %s and the hint %q, want %q", settings, where.Dir, hint, want)
		}
	}
}

func TestEnvFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# old Mac\rA=1\rB=2":                 "map[A:1 B:2]",
		"\ufeff# Windows\r\n\r\nA=1\r\n":      "map[A:1]",
		"; it's a comment\n  A = x  y \t\nB=": "map[A:x  y B:]",
		"A=1\nA=2\n":                          "map[A:2]",
		`A=p$A${B}#c"d'`:                      `map[A:p$A${B}#c"d']`,
		"A=a\\\\b\\$\\\nc":                    `map[A:a\b$c]`,
		`A='$B \n #' `:                        `map[A:$B \n #]`,
		`A="$B \n \" \\ \$"`:                  `map[A:$B \n " \ $]`,
		"A='1\n2'\nsecret":                    "line 3 is neither",
		"A='secret":                           "line 1 is neither",
		"export A=secret":                     "line 1 is neither",
		"A\x00=\x00secret":                    "line 1 is neither",
		"\nA=secret # mine":                   "line 2: a comment needs a line of its own",
	} {
		settings, err := parseEnvFile(text)
		got := fmt.Sprint(settings)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
