package skiff_test

import (
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists the folders from top to bottom. A package imports only from its own layer and those below.
var layers = [][]string{
	{"internal/testkit", "internal/emulator"}, // so only tests can import these
	{"examples", "bench", "scripts"},
	{"nn"},
	{"sparse"},
	{"linalg"},
	{"resources"},
	{"internal/compose"},
	{"internal/compiler"},
	{"internal/runtime"},
	{"kernels"},
	{"internal/backend"},
	{"linalg/expr", "mdspan"},
	{"internal/core"},
}

// layerOf goes by the longest folder that holds a package. It returns −1 if none does.
func layerOf(pkg string) int {
	layer, longest := -1, 0
	for i, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(pkg+"/", folder+"/") && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	return layer
}

func TestImportsRunDownTheLayers(t *testing.T) {
	const module = "github.com/skiff/skiff/"
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-tags=cuda,mpi", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	require.NoError(t, err)
	checked := 0
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		pkg, below := strings.CutPrefix(paths[0], module)
		if !below {
			continue // the root, which holds only documentation
		}
		require.GreaterOrEqual(t, layerOf(pkg), 0, "%s is in no layer", pkg)
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours {
				assert.GreaterOrEqual(t, layerOf(imported), layerOf(pkg), "%s imports %s", pkg, imported)
				checked++
			}
		}
		if layerOf(pkg) == layerOf("nn") || layerOf(pkg) == layerOf("sparse") { // which are composed from the primitives
			assert.False(t, slices.ContainsFunc(paths[1:], func(path string) bool { return path == "unsafe" || strings.HasPrefix(path, module+"kernels") }),
				"%s imports a back end, or unsafe", pkg)
		}
	}
	require.NotZero(t, checked)
}

func TestEachPackageSaysWhatItMayImport(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-tags=cuda,mpi", "-f", "{{if .GoFiles}}{{.Dir}}{{end}}", "./...").Output()
	require.NoError(t, err)
	require.NotEmpty(t, listing)
	for line := range strings.Lines(string(listing)) {
		files, err := filepath.Glob(filepath.Join(strings.TrimSpace(line), "*.go"))
		require.NoError(t, err)
		var comment strings.Builder
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.PackageClauseOnly|parser.ParseComments)
			require.NoError(t, err)
			comment.WriteString(file.Doc.Text())
		}
		assert.Regexp(t, `may\s+import|imports nothing`, comment.String(), "the comment of the package in %s", line)
	}
}
