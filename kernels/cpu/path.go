package cpu

import (
	"os"
	"runtime"
	"strings"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cpu/internal/executable"
	"github.com/skiff/skiff/kernels/cpu/internal/neon"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/portable"
	"github.com/skiff/skiff/kernels/cpu/internal/x86"
)

// paths lists the code paths, best first. The portable one opens everywhere, so those after it run only by name.
var paths = []struct {
	name string
	open func() (nest.Compiler, error)
}{
	{"avx512", x86.AVX512},
	{"avx2", x86.AVX2},
	{"neon", neon.Open},
	{"portable", func() (nest.Compiler, error) { return portable.Compiler{}, nil }},
	{"avx2-plain", x86.PlainAVX2},
}

// choosePath opens the code path that SKIFF_CPU names, or else the best one that is available.
func choosePath() (nest.Compiler, error) {
	wanted := os.Getenv("SKIFF_CPU")
	var names []string
	for _, path := range paths {
		if names = append(names, path.name); wanted != "" && wanted != path.name {
			continue
		}
		compiler, err := path.open()
		if _, interprets := compiler.(portable.Compiler); interprets && wanted == "" {
			return portable.Compiler{Reason: whyPortable()}, nil
		}
		if err == nil {
			return compiler, nil
		}
		if wanted != "" {
			return nil, array.Errorf(array.ErrDevice, "SKIFF_CPU asks for %s, which is not available: %w", wanted, err)
		}
	}
	return nil, array.Errorf(array.ErrDevice, "SKIFF_CPU is %q, and must be empty or one of %s", wanted, strings.Join(names, ", "))
}

// whyPortable says why no other path has opened.
func whyPortable() string {
	if err := executable.Check(); err != nil {
		return err.Error()
	}
	return "no vector path suits this " + runtime.GOARCH + " processor"
}
