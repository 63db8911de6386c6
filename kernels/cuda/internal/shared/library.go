// Package shared loads NVIDIA's shared libraries at run time, and calls them without cgo.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package shared

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// Library is a loaded library. It is never unloaded, because NVIDIA's keep threads running.
type Library struct {
	Path    string
	handle  uintptr
	missing []string
}

// Load loads a library. For a bare name, Path is where the system found it.
func Load(path string) (*Library, error) {
	handle, err := load(path)
	if err != nil {
		return nil, err
	}
	l := &Library{Path: path, handle: handle}
	if !filepath.IsAbs(path) {
		l.Path = cmp.Or(l.file(), path)
	}
	return l, nil
}

// Preload loads the file of that name beside path. A library asks the system for its companions by name alone,
// and the system looks among those that are loaded, but need not look beside it. If a failure matters, the library reports it.
func Preload(path, name string) {
	if filepath.IsAbs(path) {
		_, _ = load(filepath.Join(filepath.Dir(path), name))
	}
}

// Proc looks a function up. None may be called unless Err is then nil.
func (l *Library) Proc(name string) Proc {
	address, err := lookup(l.handle, name)
	if err != nil {
		l.missing = append(l.missing, name)
	}
	return Proc{name, address}
}

// Err names the functions that Proc did not find.
func (l *Library) Err() error {
	if l.missing == nil {
		return nil
	}
	return fmt.Errorf("%s lacks %s", l.Path, strings.Join(l.missing, ", "))
}
