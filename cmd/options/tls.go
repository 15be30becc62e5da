package options

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"sync/atomic"
	"time"
)

// tlsFiles are the files of --KIND-ca, --KIND-cert and --KIND-key, any of which may be unset.
type tlsFiles struct {
	ca, cert, key string

	kind    string
	current atomic.Pointer[tlsContent] // nil until load
}

type tlsContent struct {
	config   *tls.Config
	expiries map[string]time.Time // by flag
}

func (f *tlsFiles) isSet() bool { return f.ca+f.cert+f.key != "" }

// load reads the files for the first time, and returns the getter of their current configuration.
func (f *tlsFiles) load(kind string) (func() *tls.Config, error) {
	if f.kind = kind; !f.isSet() {
		return nil, nil
	}
	apply, err := f.prepareReload()
	if err != nil {
		return nil, err
	}
	apply()
	return func() *tls.Config { return f.current.Load().config }, nil
}

func (f *tlsFiles) prepareReload() (apply func(), err error) {
	next := &tlsContent{config: &tls.Config{MinVersion: tls.VersionTLS12}, expiries: map[string]time.Time{}}
	if err := f.readKeyPair(next); err != nil {
		return nil, err
	}
	return func() { f.current.Store(next) }, f.readCA(next)
}

func (f *tlsFiles) addExpiries(expiries map[string]time.Time) {
	if content := f.current.Load(); content != nil {
		maps.Copy(expiries, content.expiries)
	}
}

// readKeyPair takes the key from systemd's credentials if it has no flag.
func (f *tlsFiles) readKeyPair(content *tlsContent) error {
	key := f.key
	if f.cert != "" && key == "" {
		key = findCredential("key.pem")
	}
	if (f.cert == "") != (key == "") {
		return fmt.Errorf("--%s-cert and --%[1]s-key go together", f.kind)
	} else if f.cert == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(f.cert, key)
	if err != nil {
		return fmt.Errorf("--%s-cert and --%[1]s-key (%s and %s): %w", f.kind, f.cert, key, err)
	}
	content.config.Certificates, content.expiries[f.kind+"-cert"] = []tls.Certificate{pair}, pair.Leaf.NotAfter
	return nil
}

// readCA leaves the system's CAs in use if there is no file. A bundle expires with
// its last certificate, since it may keep a replaced one.
func (f *tlsFiles) readCA(content *tlsContent) error {
	if f.ca == "" {
		return nil
	}
	flag := f.kind + "-ca"
	text, err := os.ReadFile(f.ca)
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	content.config.RootCAs = x509.NewCertPool()
	if !content.config.RootCAs.AppendCertsFromPEM(text) {
		return fmt.Errorf("--%s: %s holds no PEM certificate", flag, f.ca)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil && ca.NotAfter.After(content.expiries[flag]) {
			content.expiries[flag] = ca.NotAfter
		}
	}
	return nil
}
