package slot

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// The prefixes of a library's settings, which its name follows.
const (
	LibraryCodePrefix    = "function/"
	LibraryVersionPrefix = "function-version/" // has Version and FunctionCount
)

// A Library is a function library as the settings hold it.
type Library struct {
	Name          string
	Code          string // with its first line; empty for a library that does not exist
	Version       uint64 // differs for each FUNCTION LOAD, so that loading the same code resets its variables
	FunctionCount int
}

// GetLibrary returns the library with a name.
func (s Settings) GetLibrary(name string) Library {
	library := Library{Name: name, Code: s.Values[LibraryCodePrefix+name]}
	_, _ = fmt.Sscan(s.Values[LibraryVersionPrefix+name], &library.Version, &library.FunctionCount) // zeros if there is none
	return library
}

// ListLibraries returns the libraries in the order of their names.
func (s Settings) ListLibraries() (libraries []Library) {
	for name := range s.WithPrefix(LibraryCodePrefix) {
		libraries = append(libraries, s.GetLibrary(name))
	}
	return libraries
}

// Store writes l to the values of a Map.ChangeSettings, or deletes it if its Code is empty.
func (l Library) Store(values map[string]string) {
	if l.Code == "" {
		delete(values, LibraryCodePrefix+l.Name)
		delete(values, LibraryVersionPrefix+l.Name)
	} else {
		values[LibraryCodePrefix+l.Name], values[LibraryVersionPrefix+l.Name] = l.Code, fmt.Sprint(l.Version, l.FunctionCount)
	}
}

// DigestLibraries returns a hash of the libraries' code.
func (s Settings) DigestLibraries() string {
	hash := sha256.New()
	for _, code := range s.WithPrefix(LibraryCodePrefix) {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(code), code) // a hash takes every write
	}
	return hex.EncodeToString(hash.Sum(nil))
}
