package elements

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/core/array"
)

// Named is one array of a file that holds several.
type Named struct {
	Name string
	array.Array
}

// Sorted returns the arrays behind views of any element types, by name. All must be on the host.
func Sorted[View any](views map[string]View) ([]Named, error) {
	var all []Named
	for _, name := range slices.Sorted(maps.Keys(views)) {
		role := fmt.Sprintf("the array %.80q", name)
		a, isView := behind(views[name])
		switch {
		case !isView:
			return nil, array.Errorf(array.ErrShape, "%s is a %T, and must be an mdspan.View", role, views[name])
		case !utf8.ValidString(name):
			return nil, array.Errorf(array.ErrShape, "the name of %s is not UTF-8", role)
		}
		if err := a.CheckHost(role); err != nil {
			return nil, err
		}
		all = append(all, Named{name, a})
	}
	return all, nil
}

// behind is array.From for a view, or a pointer to one, whose element type is known only at run time.
func behind(view any) (a array.Array, isView bool) {
	v := reflect.Indirect(reflect.ValueOf(view))
	if v.Kind() != reflect.Struct || v.NumField() != 2 || v.Field(1).Type() != reflect.TypeFor[array.Array]() {
		return a, false
	}
	addressable := reflect.New(v.Type()).Elem()
	addressable.Set(v)
	return *(*array.Array)(addressable.Field(1).Addr().UnsafePointer()), true
}

// Missing is the error for a name that is not among the sorted names of a file.
func Missing(name string, names []string) error {
	const shown = 12
	if len(names) > shown {
		return fmt.Errorf("it has no array named %q among its %d, which Names lists", name, len(names))
	}
	return fmt.Errorf("it has no array named %q, only %.80q", name, names)
}

// Open opens a file whose arrays are read by position, and returns its size.
func Open(path string) (file *os.File, size int64, err error) {
	info, err := os.Stat(path) // first, as opening a pipe waits for a writer
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	if file, err = os.Open(path); err != nil {
		return nil, 0, err
	}
	if info, err = file.Stat(); err != nil { // again, as the file may have been replaced meanwhile
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}
