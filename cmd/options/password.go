package options

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"sluice/wire/auth"
)

const (
	// maxPasswordLength keeps AUTH within what a server reads from an unauthenticated client.
	maxPasswordLength = 1024
	// MaxPasswordFileSize leaves room for white space around the values.
	MaxPasswordFileSize = 4 * auth.MaxValueCount * maxPasswordLength
)

// readPassword returns the password's values, from the file, else the environment, else systemd's credentials.
func (o *Access) readPassword() ([]string, error) {
	if o.passwordFile != "" {
		return readPasswordFile(o.passwordFile)
	}
	if text := os.Getenv(PasswordEnv); text != "" {
		return parsePassword(text, "$"+PasswordEnv)
	}
	if path := findCredential("password"); path != "" {
		if values, err := readPasswordFile(path); !errors.Is(err, fs.ErrNotExist) {
			return values, err
		}
	}
	return nil, nil
}

func readPasswordFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot read the password: %w; run this as its owner, or with sudo", err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the password: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxPasswordFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the password: %w", err)
	} else if len(text) > MaxPasswordFileSize {
		return nil, fmt.Errorf("the password file %s is longer than %d bytes", path, MaxPasswordFileSize)
	}
	return parsePassword(string(text), path)
}

// parsePassword returns a value for each line. It drops what editors and pasting
// add: byte order marks, empty lines, and white space at either end of a line.
func parsePassword(text, source string) (values []string, err error) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		switch value := strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); {
		case strings.Contains(value, "\x00"):
			return nil, fmt.Errorf("the password in %s must be UTF-8 text", source)
		case len(value) > maxPasswordLength:
			return nil, fmt.Errorf("the password in %s is longer than %d bytes", source, maxPasswordLength)
		case value != "":
			values = append(values, value)
		}
	}
	switch {
	case len(values) == 0:
		return nil, fmt.Errorf("the password in %s is empty", source)
	case len(values) > auth.MaxValueCount:
		return nil, fmt.Errorf("the password in %s has %d lines: it must have one, or two during a rotation", source, len(values))
	case len(values) > 1 && slices.ContainsFunc(values, isComment):
		return nil, fmt.Errorf("the password in %s has a line that begins with #: every line is a valid password, so there can be no comments", source)
	}
	return values, nil
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") }
