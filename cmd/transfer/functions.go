package transfer

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/shardd/script"
)

// settingsTimeout bounds the wait for all shards to have new libraries.
const settingsTimeout = 4 * time.Second

func (l *load) addFunction(code string) error {
	library, err := script.ParseLibrary(code)
	if err != nil {
		return fmt.Errorf("the function library that begins with %.50q: %w", code, err)
	}
	l.functions[library.Name] = code
	return nil
}

// loadingHost is the host of a library's top-level code, which can run no command.
type loadingHost struct{ script.Host }

func (loadingHost) Poll() error { return nil }

// loadLibraries loads the libraries of some settings as a shard would, and fails at the first error of one in added.
func loadLibraries(values, added map[string]string) (*script.Registry, error) {
	const maxMemory = 128 << 20
	registry := script.NewRunner(script.Config{
		Host: loadingHost{}, MaxMemory: maxMemory, Log: slog.New(slog.DiscardHandler), DataSize: func() int64 { return 0 },
	}).NewRegistry()
	load := func(code string) error {
		library, err := script.ParseLibrary(code)
		if err != nil {
			return err
		}
		return registry.Add(library)
	}
	for name, code := range (slot.Settings{Values: values}).WithPrefix(slot.LibraryCodePrefix) {
		if _, isReplaced := added[name]; !isReplaced {
			_ = load(code) // the shards log one that fails
		}
	}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		if err := load(added[name]); err != nil {
			return nil, fmt.Errorf("function library %q does not load: %w", name, err)
		}
	}
	return registry, nil
}

// addFunctions publishes libraries by name. One that exists with other code is an error, unless MayReplace is set.
func (t *Target) addFunctions(ctx context.Context, libraries map[string]string) error {
	if len(libraries) == 0 {
		return nil
	}
	err := t.cluster.UpdateSettings(ctx, func(values map[string]string) error {
		registry, err := loadLibraries(values, libraries)
		if err != nil {
			return err
		}
		var added []string
		for _, name := range slices.Sorted(maps.Keys(libraries)) {
			switch code, exists := values[slot.LibraryCodePrefix+name]; {
			case !exists:
				added = append(added, name)
			case code != libraries[name] && !t.MayReplace:
				return fmt.Errorf("the cluster has another function library named %q: delete it with FUNCTION DELETE", name)
			}
			stored := slot.Settings{Values: values}.GetLibrary(name)
			stored.Code, stored.FunctionCount = libraries[name], registry.GetLibrary(name).CountFunctions()
			stored.Store(values)
		}
		t.addedFunctions = append(t.addedFunctions, added...)
		return nil
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()
	_ = t.cluster.AwaitServed(ctx) // a shard that is down reads the settings when it starts
	return nil
}

// removeFunctions deletes the libraries that were added, but for the first keptCount.
func (t *Target) removeFunctions(ctx context.Context, keptCount int) error {
	names := t.addedFunctions[keptCount:]
	if t.addedFunctions = t.addedFunctions[:keptCount]; len(names) == 0 {
		return nil
	}
	return t.cluster.UpdateSettings(ctx, func(values map[string]string) error {
		for _, name := range names {
			slot.Library{Name: name}.Store(values)
		}
		return nil
	})
}
