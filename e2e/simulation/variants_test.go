//go:build external

package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// searchCount bounds the search for a seed that catches a variant. Each focus does so
// within a few dozen, so no change of timing or of the lists of faults can exhaust it by chance.
const searchCount = 2000

// A variant breaks the protocol by substitutions in the product's source. All are
// compiled into one program, in which BROKEN is true for the variant that its environment names.
type variant struct {
	name          string
	focus         Focus  // under which many seeds catch it
	check         string // that must report it; empty for any
	substitutions []substitution
}

type substitution struct{ file, old, replacement string }

func TestBrokenVariantsAreCaught(t *testing.T) {
	program := buildVariants(t)
	simulate := func(name string, args ...string) string {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Env = append(os.Environ(), "SLUICE_VARIANT="+name)
		output, _ := command.CombinedOutput() // it exits with 1 after a violation
		return string(output)
	}
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			output := simulate(v.name, append(v.focus.ListFlags(), "-check", v.check, "-seed", "1", "-count", strconv.Itoa(searchCount))...)
			var seed uint64
			if _, err := fmt.Sscanf(output, "seed %d:", &seed); err != nil {
				t.Fatalf("no seed reports %q:\n%s", v.check, output)
			}
			t.Logf("caught by seed %d", seed)
			if violations := Run(seed, v.focus, nil).Violations; len(violations) > 0 {
				t.Fatalf("the seed also fails without the variant: %s\nreplay: %s", violations[0], FormatReplayCommand(seed, v.focus))
			}
		})
	}
}

func buildVariants(t *testing.T) (program string) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, v := range variants {
		for _, s := range v.substitutions {
			path := filepath.Join(root, s.file)
			if sources[path] == "" {
				source, err := os.ReadFile(path)
				if err != nil {
					t.Fatalf("variant %q: %v", v.name, err)
				}
				sources[path] = string(source)
			}
			if count := strings.Count(sources[path], s.old); count != 1 {
				t.Fatalf("variant %q needs an update: %s contains %q %d times, expected once", v.name, s.file, s.old, count)
			}
			replacement := strings.ReplaceAll(s.replacement, "BROKEN", fmt.Sprintf("(activeVariant == %q)", v.name))
			sources[path] = strings.Replace(sources[path], s.old, replacement, 1)
			directory := filepath.Dir(path)
			sources[filepath.Join(directory, "active_variant.go")] =
				fmt.Sprintf("package %s\nimport \"os\"\nvar activeVariant = os.Getenv(\"SLUICE_VARIANT\")\n", filepath.Base(directory))
		}
	}

	directory, replacements := t.TempDir(), map[string]string{}
	write := func(content []byte) (path string) {
		path = filepath.Join(directory, strconv.Itoa(len(replacements)))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for path, source := range sources {
		replacements[path] = write([]byte(source))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	if err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(directory, "simulate")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-overlay", write(overlay), "-o", program, "./simulate").CombinedOutput(); err != nil {
		t.Fatalf("building the variants: %v\n%s", err, output)
	}
	return program
}
