package options

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// A SecretSource is a group of flags whose files can be read again while the process runs.
type SecretSource interface {
	// prepareReload reads the files, and returns the function that puts their content to use.
	prepareReload() (apply func(), err error)
	addExpiries(expiries map[string]time.Time)
}

// Secrets are a process's sources, each of which has been loaded.
type Secrets []SecretSource

// Reload reads every file again. If one is invalid, nothing changes.
func (s Secrets) Reload() error {
	var changes []func()
	var failures error
	for _, source := range s {
		apply, err := source.prepareReload()
		changes, failures = append(changes, apply), errors.Join(failures, err)
	}
	if failures != nil {
		return failures
	}
	for _, apply := range changes {
		apply()
	}
	return nil
}

// GetExpiries returns when each certificate in use expires, by the name of its flag.
func (s Secrets) GetExpiries() map[string]time.Time {
	expiries := map[string]time.Time{}
	for _, source := range s {
		source.addExpiries(expiries)
	}
	return expiries
}

// findCredential returns the path of a systemd credential, or "" outside systemd. Credentials are
// immutable while a unit runs, so the units' ExecReload puts newer copies in their runtime directory.
func findCredential(name string) string {
	credentials, runtime := os.Getenv(credentialsEnv), os.Getenv("RUNTIME_DIRECTORY")
	switch {
	case credentials == "":
		return ""
	case runtime != "" && exists(filepath.Join(runtime, name)):
		return filepath.Join(runtime, name)
	}
	return filepath.Join(credentials, name)
}
