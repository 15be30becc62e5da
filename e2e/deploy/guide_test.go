//go:build external

package deploy

import (
	"path/filepath"
	"regexp"
	"testing"

	"sluice/e2e/harness"
)

// Python 3.13 and later verify with OpenSSL's strict flag.
func TestCertificatesOfTheGuidePassStrictVerification(t *testing.T) {
	guide, directory := read(t, filepath.Join(repository, "docs/operations.md")), harness.TempDir(t)
	commands := regexp.MustCompile("(?s)Make the secrets.*?```sh\n(.*?)```").FindSubmatch(guide)
	if commands == nil {
		t.Fatal("the guide has no commands that make the secrets")
	}
	run(t, directory, "sh", "-ec", string(commands[1]))
	for _, purpose := range []string{"sslserver", "sslclient"} {
		run(t, directory, "openssl", "verify", "-x509_strict", "-purpose", purpose, "-verify_ip", "10.0.0.2", "-CAfile", "ca.pem", "10.0.0.2/cert.pem")
	}
}
