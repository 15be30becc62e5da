package options

import (
	"crypto/tls"
	"errors"

	"github.com/urfave/cli/v2"

	"sluice/wire/auth"
)

// PasswordEnv is the environment variable that may hold the password.
const PasswordEnv = "SLUICE_PASSWORD"

const (
	accessCategory = "Access:"
	// credentialsEnv names the directory in which systemd hands over secrets.
	credentialsEnv = "CREDENTIALS_DIRECTORY"
)

// Access holds the flags that any process needs to reach a shard.
type Access struct {
	passwordFile string
	password     *auth.Password // as loaded
	tlsFiles
}

// Credentials are what Access stands for. They follow a reload.
type Credentials struct {
	Password *auth.Password
	ShardTLS func() *tls.Config // nil if the shards speak no TLS
}

// Flags returns the flags that fill o.
func (o *Access) Flags() []cli.Flag {
	return []cli.Flag{
		fileFlag("password-file", &o.passwordFile, accessCategory, "`FILE` with the cluster's password; or put the password in $"+PasswordEnv),
		fileFlag("shard-ca", &o.ca, accessCategory, "reach shards over TLS, trusting the authority in this PEM `FILE`"),
	}
}

// Load reads the files that the flags name.
func (o *Access) Load() (Credentials, error) {
	values, err := o.readPassword()
	if err != nil {
		return Credentials{}, err
	}
	o.password = auth.NewPassword(values...)
	getConfig, err := o.load("shard")
	return Credentials{Password: o.password, ShardTLS: getConfig}, err
}

func (o *Access) prepareReload() (apply func(), err error) {
	values, err := o.readPassword()
	if err != nil {
		return nil, err
	} else if (values == nil) != (o.password == nil) {
		return nil, errors.New("a reload can neither remove the password nor add a first one: that takes a restart")
	}
	applyCA, err := o.tlsFiles.prepareReload()
	return func() {
		if applyCA(); o.password != nil {
			o.password.Replace(values)
		}
	}, err
}

// Certificate holds the flags that make a port speak TLS.
type Certificate struct{ tlsFiles }

// Flags returns the flags that fill o.
func (o *Certificate) Flags(program string) []cli.Flag {
	cert := fileFlag("tls-cert", &o.cert, accessCategory, "serve TLS, with the certificate in this PEM `FILE`")
	key := fileFlag("tls-key", &o.key, accessCategory, "private key `FILE` of --tls-cert")
	cert.EnvVars, key.EnvVars = EnvOf(program, cert.Name), EnvOf(program, key.Name)
	return []cli.Flag{cert, key}
}

// Load returns the port's TLS settings, which follow a reload, or nil if it is plain.
func (o *Certificate) Load() (*tls.Config, error) {
	getConfig, err := o.load("tls")
	if getConfig == nil {
		return nil, err
	}
	getCertificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &getConfig().Certificates[0], nil }
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: getCertificate}, nil
}
