package cpu

import (
	"os"
	"runtime"
	"strings"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cpu/internal/neon"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/portable"
	"github.com/skiff/skiff/kernels/cpu/internal/x86"
)

// paths lists the code paths, best first. The portable one opens everywhere, so those after it run only by name.
var paths = []struct {
	name, arch string
	open       func() (nest.Compiler, error)
}{
	{"avx512", "amd64", x86.AVX512},
	{"avx2", "amd64", x86.AVX2},
	{"neon", "arm64", neon.Open},
	{"portable", "", func() (nest.Compiler, error) { return portable.Compiler{}, nil }},
	{"avx2-plain", "amd64", x86.PlainAVX2},
}

// choosePath opens the code path that SKIFF_CPU names, or else the best one that is available.
func choosePath() (nest.Compiler, error) {
	wanted, whyPortable := os.Getenv("SKIFF_CPU"), "no code is generated for "+runtime.GOARCH
	var names []string
	for _, path := range paths {
		if names = append(names, path.name); wanted != "" && wanted != path.name {
			continue
		}
		compiler, err := path.open()
		_, interprets := compiler.(portable.Compiler)
		switch {
		case interprets && wanted == "":
			return portable.Compiler{Reason: whyPortable}, nil
		case err == nil:
			return compiler, nil
		case wanted != "":
			return nil, array.Errorf(array.ErrDevice, "SKIFF_CPU asks for %s, which is not available: %w", wanted, err)
		case path.arch == runtime.GOARCH:
			whyPortable = err.Error()
		}
	}
	return nil, array.Errorf(array.ErrDevice, "SKIFF_CPU is %q, and must be empty or one of %s", wanted, strings.Join(names, ", "))
}
