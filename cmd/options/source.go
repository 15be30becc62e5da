package options

import (
	"crypto/tls"
	"errors"
	"os"

	"github.com/urfave/cli/v2"
)

const (
	// SourceCategory groups the flags for a running Redis.
	SourceCategory    = "A running Redis:"
	sourcePasswordEnv = "SLUICE_FROM_PASSWORD"
)

// Source holds the flags that `sluice import` needs to reach a running Redis.
type Source struct {
	passwordFile string
	tlsFiles
}

// Flags returns the flags that fill o.
func (o *Source) Flags() []cli.Flag {
	return []cli.Flag{
		fileFlag("from-password-file", &o.passwordFile, SourceCategory, "`FILE` with the source's password; or put the password in $"+sourcePasswordEnv),
		fileFlag("from-ca", &o.ca, SourceCategory, "for rediss://, trust the CA in this PEM `FILE` in place of the system's"),
		fileFlag("from-cert", &o.cert, SourceCategory, "client certificate `FILE`"),
		fileFlag("from-key", &o.key, SourceCategory, "private key `FILE` of --from-cert"),
	}
}

// IsSet reports whether any of the flags is set.
func (o *Source) IsSet() bool { return o.passwordFile != "" || o.isSet() }

// Load returns the password and the TLS settings, each of which is the zero value unless it is given.
func (o *Source) Load() (password string, config *tls.Config, err error) {
	if password = os.Getenv(sourcePasswordEnv); o.passwordFile != "" {
		values, err := readPasswordFile(o.passwordFile)
		if err != nil {
			return "", nil, err
		} else if len(values) > 1 {
			return "", nil, errors.New("--from-password-file must have one line")
		}
		password = values[0]
	}
	getConfig, err := o.load("from")
	if getConfig != nil {
		config = getConfig()
	}
	return password, config, err
}
