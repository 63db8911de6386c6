package emulator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/toolkit"
)

var exported = regexp.MustCompile(`(?m)^EXPORT .*? ((?:cu|nvrtc)\w+)\(`)

// The emulator's sources must compile with NVIDIA's declarations in place of its own. Each function is
// named before it is defined, since a misspelt one would otherwise clash with nothing.
func TestDeclarationsMatchTheRealHeaders(t *testing.T) {
	toolkit.Each(t, func(t *testing.T, k toolkit.Toolkit) {
		sources, err := filepath.Glob("src/*.cc")
		require.NoError(t, err)
		var headers, uses, definitions strings.Builder
		headers.WriteString("#define EMULATOR_REAL_HEADERS\n#include <cuda.h>\n#include <nvrtc.h>\n")
		for _, path := range sources {
			if filepath.Base(path) == "cublas.cc" {
				if _, err := os.Stat(filepath.Join(k.Include, "cublas_v2.h")); err != nil {
					t.Logf("leaving out cuBLAS, as CUDA %s is installed without its headers", k.Version)
					continue
				}
				headers.WriteString("#include <cublas_v2.h>\n")
			}
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			for _, match := range exported.FindAllSubmatch(text, -1) {
				fmt.Fprintf(&uses, "static_assert(sizeof &%s);\n", match[1])
			}
			fmt.Fprintf(&definitions, "#include %q\n", filepath.ToSlash(path))
		}
		require.Contains(t, uses.String(), "&cuLaunchKernel")
		k.CheckCPP(t, headers.String()+uses.String()+definitions.String())
	})
}
